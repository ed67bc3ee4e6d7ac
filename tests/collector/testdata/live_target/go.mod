module livetarget

go 1.21
