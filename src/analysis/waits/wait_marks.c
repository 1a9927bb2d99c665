#include "analysis/waits/wait_marks.h"

#include "base/text.h"

#define IS_KNOWN (1U << 31)

static const struct {
	enum wait_mark mark;
	const char *const *functions, *const *objects;
} patterns[] = {
	{MARK_CONDITION, NAME_LIST("*pthread_cond_*", "std::sys*::[cC]ondvar::*"), NULL},
	{MARK_SEMAPHORE, NAME_LIST("sem_*wait*", "*_sem_*wait*"), NULL},
	{MARK_MUTEX,
	 NAME_LIST("*pthread_mutex_*lock*", "*pthread_rwlock_*lock*", "*lll_lock_wa*",
		   "std::sys*_contended*", "parking_lot::raw_*lock_slow*", "*ReentrantLock*lock*"),
	 NULL},
	{MARK_MONITOR, NAME_LIST("ObjectMonitor::[eE]nter*", "ObjectSynchronizer::enter*"), NULL},
	{MARK_SPIN_LOCK, NAME_LIST("*pthread_spin_lock"), NULL},
	{MARK_CRITICAL,
	 NAME_LIST("GOMP_critical_*", "GOMP_atomic_*", "gomp_mutex_*", "*omp_set_*lock*",
		   "__kmpc_critical*", "__kmpc_set_*lock"),
	 NULL},
	{MARK_BARRIER, NAME_LIST("*pthread_barrier_wait"), NULL},
	{MARK_OPENMP, NAME_LIST("GOMP_*", "gomp_*", "__kmp*"),
	 NAME_LIST("libgomp[.-]*", "libomp[.-]*", "libiomp5[.-]*", "libnvomp[.-]*",
		   "libcraymp[.-]*")},
	{MARK_POOL,
	 NAME_LIST("blas_thread_server", "exec_blas*", "runtime.futex*", "runtime.osyield*",
		   "runtime.procyield*", "v8::platform::*", "node::*Worker*", "uv_cond_*",
		   "*jl_task_get_next", "jl_*gc_*", "rayon_core::sleep::*",
		   "Eigen::ThreadPool*Wait*", "take_gil", "SafepointSynchronize::*", "VMThread::*"),
	 NAME_LIST("*openblas*", "libblis*", "libmkl_*", "libtbb[.-]*")},
	{MARK_HOUSEKEEPING, NAME_LIST("TMonitor.run", "background_thread_entry"),
	 NAME_LIST("libpmix[.-]*", "libopen-pal[.-]*", "libopen-rte[.-]*", "libucs[.-]*")},
	{MARK_ACCEPT, NAME_LIST("accept", "accept4", "__libc_accept*", "*.serve_forever"), NULL},
	{MARK_JOIN, NAME_LIST("Thread.join", "*_wait_for_tstate_lock", "_shutdown"), NULL},
	{MARK_GO_MUTEX,
	 NAME_LIST("*sync.(?Mutex).*lockSlow", "sync.(?RWMutex).rUnlockSlow",
		   "*sync.runtime_Semacquire*Mutex*"),
	 NULL},
	{MARK_GO_QUEUE,
	 NAME_LIST("runtime.chansend*", "runtime.chanrecv*", "runtime.selectgo", "sync.(?Cond).*"),
	 NULL},
	{MARK_RECEIVER, NAME_LIST("std::sync::mp[ms]c::*::recv*"), NULL},
};

struct wait_marks wait_marks_new(const struct code_paths *tree)
{
	return (struct wait_marks){tree, alloc_zeroed(tree->functions.count + 1, sizeof(uint32_t)),
				   alloc_zeroed(tree->paths.count + 1, sizeof(uint32_t))};
}

void wait_marks_free(struct wait_marks *marks)
{
	free(marks->of_function);
	free(marks->of_path);
}

unsigned wait_marks_of_function(struct wait_marks *marks, int32_t function)
{
	const struct code_function *row = &marks->tree->functions.items[function];
	uint32_t *found = &marks->of_function[function];

	if (*found)
		return *found & ~IS_KNOWN;
	*found = IS_KNOWN | (row->language == LANGUAGE_PYTHON ? MARK_PYTHON : 0);
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if ((row->is_named && text_matches_any(row->name, patterns[i].functions)) ||
		    (patterns[i].objects && text_matches_any(row->object, patterns[i].objects)))
			*found |= patterns[i].mark;
	return *found & ~IS_KNOWN;
}

unsigned wait_marks_of(struct wait_marks *marks, int32_t path)
{
	unsigned found = IS_KNOWN;
	int32_t outer = path;

	for (; outer && !marks->of_path[outer]; outer = marks->tree->paths.items[outer].parent)
		found |= wait_marks_of_function(marks, path_frame(marks->tree, outer)->function);
	marks->of_path[path] = found | marks->of_path[outer];
	return marks->of_path[path] & ~IS_KNOWN;
}

bool is_housekeeping_thread(const struct profile_thread *thread)
{
	return text_starts_with_any(
		thread->name,
		NAME_LIST("VM Thread", "VM Periodic", "GC Thread", "G1 ", "ParGC", "ZDirector",
			  "ZDriver", "ZStat", "ZUn", "ZWorker", "Shenandoah", "C1 Compiler",
			  "C2 Compiler", "Sweeper thread", "Service Thread", "Monitor Deflati",
			  "Common-Cleaner", "Reference Handl", "Finalizer", "Signal Dispatch",
			  "Notification Th", "Attach Listener", "StringDedup", "jemalloc_bg_thd",
			  ".NET "));
}
