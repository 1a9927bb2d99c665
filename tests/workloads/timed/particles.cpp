// Usage: particles SECONDS. Moves particles, while a second thread writes snapshots of them.
// It prints the time in each of its functions.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace {

std::map<std::string, double> spent;
std::mutex spent_lock;

class Timer {
public:
	explicit Timer(const char *function) : name(function) {}
	double seconds() const
	{
		return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
	}
	~Timer()
	{
		std::lock_guard<std::mutex> guard(spent_lock);
		spent[name] += seconds();
	}

private:
	const char *name;
	std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

} // namespace

namespace md {

template <typename Real> struct Particle {
	Real x, y, vx, vy;
};

struct Morse {
	template <typename Real> Real operator()(Real r) const
	{
		return std::exp(-2 * r) - std::exp(-r);
	}
};

template <typename Real> class System {
public:
	explicit System(size_t count) : particles(count)
	{
		std::mt19937 engine;
		std::uniform_real_distribution<Real> place(0, 300);
		for (auto &p : particles)
			p = {place(engine), place(engine), 0, 0};
	}

	void reorder()
	{
		Timer timer(__func__);
		std::sort(particles.begin(), particles.end(),
			  [](auto &a, auto &b) { return a.y < b.y; });
		std::stable_sort(particles.begin(), particles.end(),
				 [](auto &a, auto &b) { return int(a.x) < int(b.x); });
	}

	size_t count_cells() const
	{
		Timer timer(__func__);
		std::unordered_map<long, int> cells;
		for (auto &p : particles)
			cells[long(p.x) << 20 | long(p.y)]++;
		return cells.size();
	}

	template <typename Potential> void apply_forces(Potential potential)
	{
		Timer timer(__func__);
		for (size_t i = 8; i < particles.size(); i++)
			for (size_t j = i - 8; j < i; j++) {
				auto &a = particles[i], &b = particles[j];
				Real force = potential(std::hypot(a.x - b.x, a.y - b.y));
				a.vx += force * (a.x - b.x);
				a.vy += force * (a.y - b.y);
			}
	}

	void integrate()
	{
		Timer timer(__func__);
		for (int step = 0; step < 40; step++)
			for (auto &p : particles) {
				p.x += Real(1e-6) * p.vx;
				p.y += Real(1e-6) * p.vy;
			}
	}

	void write_snapshot() const
	{
		Timer timer(__func__);
		std::ofstream file("snapshot.txt");
		for (auto &p : particles)
			file << p.x << ' ' << p.y << '\n';
	}

private:
	std::vector<Particle<Real>> particles;
};

void await_snapshot(std::future<void> &snapshot)
{
	Timer timer(__func__);
	snapshot.get();
}

void pace()
{
	Timer timer(__func__);
	std::this_thread::sleep_for(std::chrono::milliseconds(15));
}

} // namespace md

int main(int count, char **words)
{
	if (count != 2)
		return 2;
	Timer whole("main");
	md::System<double> system(80000);
	while (whole.seconds() < std::stod(words[1])) {
		auto snapshot = std::async(std::launch::async, [system] { system.write_snapshot(); });
		system.reorder();
		if (!system.count_cells())
			return 1;
		md::await_snapshot(snapshot);
		system.apply_forces(md::Morse());
		system.integrate();
		md::pace();
	}
	std::cout << "{\"wall_s\": " << whole.seconds()
		  << ", \"thread_s\": " << whole.seconds() + spent["write_snapshot"]
		  << ", \"functions\": {";
	for (auto &[name, seconds] : spent)
		std::cout << '"' << name << "\": " << seconds << ", ";
	std::cout << "\"main\": " << whole.seconds() << "}}\n";
}
