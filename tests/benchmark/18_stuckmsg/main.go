// A message is left in a buffer.
//
// classic: YYYN
// default: YYYN
package main

func main() {
	mailbox := make(chan string, 1)
	mailbox <- "unread"
}
