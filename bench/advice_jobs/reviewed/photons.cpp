// Follows photons through a slab. Each thread has its own generator and tally.
#include <atomic>
#include <cstdio>
#include <random>
#include <thread>
#include <vector>

#ifdef LOCAL
#define PADDING alignas(128)
#else
#define PADDING
#endif
struct PADDING Tally {
    std::atomic<long> collisions{0}, escaped{0};
};
alignas(128) static Tally tallies[2];

static void transport(int id) {
    std::minstd_rand random(id + 1);
    for (int photon = 0; photon < 7500000; photon++) {
        double depth = 0;
        for (int k = 0; k < 10; k++) {
            depth += random() / 2147483647.0;
            tallies[id].collisions++;
        }
        tallies[id].escaped += depth > 6;
    }
}

int main() {
    std::vector<std::thread> threads;
    for (int id = 0; id < 2; id++) threads.emplace_back(transport, id);
    for (auto &t : threads) t.join();
    std::printf("%ld\n", tallies[0].escaped + tallies[1].escaped);
}
