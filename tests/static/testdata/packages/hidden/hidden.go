// Package hidden is reached only through the linker.
package hidden

import _ "unsafe"

var count int

//go:linkname secret
func secret() int { return count }

func fromAssembly() {}

func Enter()
