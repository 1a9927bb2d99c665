// Integrates an ensemble of Lorenz trajectories on two workers.
package main

import "fmt"

func main() {
	results := make(chan float64)
	for w := 0; w < 2; w++ {
		go func(x float64) {
			y, z, sum := 1.0, 1.0, 0.0
			for i := 0; i < 300_000_000; i++ {
				x, y, z = x+1e-3*10*(y-x), y+1e-3*(x*(28-z)-y), z+1e-3*(x*y-8.0/3*z)
				sum += z
			}
			results <- sum
		}(float64(w + 1))
	}
	fmt.Println(<-results + <-results)
}
