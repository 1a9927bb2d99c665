// Usage: rows direct|buffered
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
)

func main() {
	file, err := os.Create("rows.csv")
	if err != nil {
		log.Fatal(err)
	}
	var out io.Writer = file
	if os.Args[1] == "buffered" {
		buffer := bufio.NewWriterSize(file, 1<<20)
		defer buffer.Flush()
		out = buffer
	}
	for row := 0; row < 2500000; row++ {
		fmt.Fprintf(out, "%d,%d\n", row, row%97)
	}
}
