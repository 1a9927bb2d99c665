// Two workers make short-lived buffers beside a tree that stays.
package main

import (
	"fmt"
	"hash/crc32"
)

type node struct{ left, right *node }

func grow(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{grow(depth - 1), grow(depth - 1)}
}

func digest(done chan uint32) {
	var sum uint32
	for record := 0; record < 60000; record++ {
		sum += crc32.ChecksumIEEE(make([]byte, 2000+record%100))
	}
	done <- sum
}

func main() {
	tree, done := grow(20), make(chan uint32)
	go digest(done)
	go digest(done)
	fmt.Println(<-done+<-done, tree.left != nil)
}
