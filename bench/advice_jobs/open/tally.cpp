// Usage: tally packed|padded. Each worker keeps its statistics in its own element of an array.
#include <atomic>
#include <iostream>
#include <string>
#include <thread>

template <int Alignment> struct alignas(Alignment) Statistics {
	std::atomic<long> accepted{0}, rejected{0};
};

template <int Alignment> void sample(Statistics<Alignment> *own, unsigned state)
{
	for (long trial = 0; trial < 100'000'000; trial++) {
		state = state * 22695477 + 1;
		(state >> 24 ? own->accepted : own->rejected)++;
	}
}

template <int Alignment> void simulate()
{
	alignas(128) static Statistics<Alignment> statistics[2];
	std::thread first(sample<Alignment>, &statistics[0], 1);
	std::thread second(sample<Alignment>, &statistics[1], 2);

	first.join();
	second.join();
	std::cout << statistics[0].accepted + statistics[1].accepted << '\n';
}

int main(int, char **argv)
{
	std::string(argv[1]) == "padded" ? simulate<128>() : simulate<8>();
}
