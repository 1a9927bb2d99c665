// Usage: ledger wide|narrow. A wide lock covers the computing too, not only the update.
#include "work.hpp"
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <thread>

std::mutex guard;
std::map<int, std::uint64_t> prices;

void price_all(int first, bool is_wide)
{
	for (int item = first; item < 8000; item += 2) {
		auto terms = scramble(item, 10'000);
		std::unique_lock lock(guard, std::defer_lock);
		if (is_wide)
			lock.lock();
		auto price = scramble(terms, 100'000);
		if (!is_wide)
			lock.lock();
		prices[item] = price;
	}
}

int main(int, char **argv)
{
	bool is_wide = std::string(argv[1]) == "wide";
	std::thread even(price_all, 0, is_wide), odd(price_all, 1, is_wide);

	even.join();
	odd.join();
	std::cout << prices.size() << '\n';
}
