// Counts the 6-mers of simulated reads in two threads.
#include <cstdio>
#include <mutex>
#include <random>
#include <thread>
#include <unordered_map>

static std::unordered_map<unsigned, long> counts;
static std::mutex counts_lock;

static void add(unsigned kmer, long n) {
    std::lock_guard<std::mutex> guard(counts_lock);
    counts[kmer] += n;
}

static void count(int seed) {
    std::mt19937 random(seed);
    std::unordered_map<unsigned, long> own;
    unsigned kmer = 0;
    for (int i = 0; i < 12000000; i++) {
        kmer = (kmer << 2 | (random() & 3)) & 4095;
#ifdef LOCAL
        own[kmer]++;
#else
        add(kmer, 1);
#endif
    }
    for (auto [k, n] : own) add(k, n);
}

int main() {
    std::thread a(count, 1), b(count, 2);
    a.join();
    b.join();
    std::printf("%zu\n", counts.size());
}
