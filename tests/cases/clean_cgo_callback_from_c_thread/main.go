// Main waits on a channel whose only sender is an exported function that no Go code calls.
// Nothing is stuck: a thread made in C calls it at 3 s.
package main

/*
#include <pthread.h>
#include <unistd.h>

extern void sensorFired(int reading);

static void* sense(void* unused) {
	for (int i = 0; i < 30; i++) usleep(100000);
	sensorFired(42);
	return unused;
}

static int start_sensor(void) {
	pthread_t thread;
	return pthread_create(&thread, NULL, sense, NULL);
}
*/
import "C"

import (
	"fmt"
	"log"
	"time"
)

var readings = make(chan int)

//export sensorFired
func sensorFired(reading C.int) { readings <- int(reading) }

func main() {
	if C.start_sensor() != 0 {
		log.Fatal("cannot start the sensor")
	}
	fmt.Println("released: reading", <-readings)
	time.Sleep(time.Second)
}
