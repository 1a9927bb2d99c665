// Usage: frames fresh|reused. Each frame needs a scratch image of 48 MB.
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

constexpr std::size_t PIXELS = 12'000'000;

unsigned expose(std::vector<unsigned> &image, unsigned frame)
{
	image.assign(PIXELS, frame);
	return std::accumulate(image.begin(), image.end(), 0U);
}

int main(int, char **argv)
{
	bool is_reused = std::string(argv[1]) == "reused";
	std::vector<unsigned> kept;
	unsigned total = 0;

	for (unsigned frame = 0; frame < 80; frame++) {
		std::vector<unsigned> fresh;
		total += expose(is_reused ? kept : fresh, frame);
	}
	std::cout << total << '\n';
}
