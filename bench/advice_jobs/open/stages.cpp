// Usage: stages DECODERS. Decoding a frame takes ten times as long as analysing it.
#include "work.hpp"
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <queue>
#include <string>
#include <thread>
#include <vector>

constexpr int FRAMES = 400;
std::mutex guard;
std::condition_variable arrived;
std::queue<std::uint64_t> decoded;

void decode(int frames)
{
	for (int number = 0; number < frames; number++) {
		auto frame = scramble(number, 2'200'000);
		std::lock_guard lock(guard);
		decoded.push(frame);
		arrived.notify_one();
	}
}

std::uint64_t next_frame()
{
	std::unique_lock lock(guard);
	arrived.wait(lock, [] { return !decoded.empty(); });
	auto frame = decoded.front();
	decoded.pop();
	return frame;
}

int main(int, char **argv)
{
	int count = std::stoi(argv[1]);
	std::vector<std::thread> decoders;
	std::uint64_t result = 0;

	for (int i = 0; i < count; i++)
		decoders.emplace_back(decode, FRAMES / count);
	for (int i = 0; i < FRAMES; i++)
		result += scramble(next_frame(), 220'000);
	for (auto &decoder : decoders)
		decoder.join();
	std::cout << result << '\n';
}
