// Integrates a driven pendulum, and keeps the whole trajectory for its statistics.
#include <cmath>
#include <cstdio>
#include <vector>

struct State {
	double time, angle, speed;
};

int main()
{
	constexpr size_t SAMPLES = 5000000;
	constexpr double DT = 1e-3;
	std::vector<State> path;
	path.reserve(SAMPLES);
	State s{0, 0.2, 0};
	while (path.size() < SAMPLES) {
		for (int i = 0; i < 11; i++) {
			s.speed += DT * (1.2 * std::cos(0.667 * s.time) - 0.5 * s.speed -
					 std::sin(s.angle));
			s.angle = std::remainder(s.angle + DT * s.speed, 2 * M_PI);
			s.time += DT;
		}
		path.push_back(s);
	}
	double correlation = 0;
	for (size_t i = 0; i < SAMPLES / 2; i++)
		correlation += path[i].speed * path[i + SAMPLES / 2].speed;
	std::printf("%g\n", correlation);
}
