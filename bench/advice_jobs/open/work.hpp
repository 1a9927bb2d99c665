#pragma once
#include <cstdint>

// About two nanoseconds a round, which the compiler cannot shorten.
inline std::uint64_t scramble(std::uint64_t state, long rounds)
{
	for (long round = 0; round < rounds; round++)
		state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + 1;
	return state;
}
