// Counts bases, with a progress counter for each worker. The argument spaces the counters.
package main

import (
	"fmt"
	"math/rand"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

func scan(sequence []byte, done *int64) (strong int) {
	for at := 0; at < len(sequence); at += 8 {
		for _, base := range sequence[at : at+8] {
			strong += int(base & 1)
		}
		atomic.AddInt64(done, 8)
	}
	return strong
}

func main() {
	spacing, _ := strconv.Atoi(os.Args[1])
	sequence := make([]byte, 1<<18)
	rand.Read(sequence)
	progress := make([]int64, 2*spacing)
	var workers sync.WaitGroup
	for worker := 0; worker < 2; worker++ {
		workers.Add(1)
		go func(done *int64) {
			defer workers.Done()
			strong := 0
			for pass := 0; pass < 1700; pass++ {
				strong += scan(sequence, done)
			}
			fmt.Println(strong, atomic.LoadInt64(done))
		}(&progress[worker*spacing])
	}
	workers.Wait()
}
