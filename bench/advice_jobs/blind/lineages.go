// Replaces random genealogies of a population with new ones.
package main

import (
	"fmt"
	"math/rand"
)

type node struct {
	left, right *node
	age         float64
}

func grow(depth int, random *rand.Rand) *node {
	if depth == 0 {
		return &node{}
	}
	left, right := grow(depth-1, random), grow(depth-1, random)
	return &node{left, right, left.age + random.ExpFloat64()}
}

func main() {
	random := rand.New(rand.NewSource(1))
	population := make([]*node, 2000)
	for i := range population {
		population[i] = grow(9, random)
	}
	for step := 0; step < 6800; step++ {
		population[random.Intn(len(population))] = grow(9, random)
	}
	fmt.Println(population[0].age)
}
