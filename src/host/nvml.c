#include "host/nvml.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"

#define MEMORY_NOT_AVAILABLE ULLONG_MAX
/* The driver samples utilisation at least this often. */
#define MAX_SAMPLE_PERIOD_S 1.0
#define SM_CLOCK 1
#define FIRST_CAPACITY 128
/* A list can grow between asking for its size and fetching it. */
#define FETCH_ATTEMPTS 4

enum status {
	SUCCESS = 0,
	NOT_SUPPORTED = 3,
	NOT_FOUND = 6,
	INSUFFICIENT_SIZE = 7,
};

/* nvmlProcessInfo_v1_t, which the function without a version suffix fills in every driver. */
struct process {
	unsigned pid;
	unsigned long long memory_bytes;
};

/* nvmlProcessUtilizationSample_t */
struct sample {
	unsigned pid;
	unsigned long long time_us;
	unsigned sm_percent, memory_percent, encoder_percent, decoder_percent;
};

/* nvmlUtilization_t */
struct utilization {
	unsigned gpu_percent, memory_percent;
};

/* nvmlMemory_t */
struct memory {
	unsigned long long total_bytes, free_bytes, used_bytes;
};

/* The driver lists a device's processes by their kind of context, and some in two lists. */
enum list {
	LIST_COMPUTE,
	LIST_MPS,
	LIST_GRAPHICS,
	LIST_COUNT
};

typedef ARRAY(struct process) process_list;

struct functions {
	enum status (*init)(void);
	enum status (*shutdown)(void);
	const char *(*describe)(enum status status);
	enum status (*count)(unsigned *count);
	enum status (*handle)(unsigned index, void **handle);
	enum status (*name)(void *handle, char *name, unsigned size);
	/* All but the first may be NULL. */
	enum status (*processes[LIST_COUNT])(void *handle, unsigned *count,
					     struct process *processes);
	enum status (*samples)(void *handle, struct sample *samples, unsigned *count,
			       unsigned long long after_us);
	enum status (*utilization)(void *handle, struct utilization *utilization);
	enum status (*energy)(void *handle, unsigned long long *millijoules);
	enum status (*power)(void *handle, unsigned *milliwatts);
	/* These may be NULL. */
	enum status (*memory)(void *handle, struct memory *memory);
	enum status (*cores)(void *handle, unsigned *cores);
	enum status (*top_clock)(void *handle, unsigned kind, unsigned *megahertz);
	enum status (*max_instances)(void *handle, unsigned *count);
	enum status (*instance)(void *handle, unsigned index, void **instance);
};

struct nvml_device {
	void *handle;
	struct nvml_usage usage;
	process_list own; /* at the previous poll */
	bool used;
	const char *blind_spot;
	bool has_energy; /* energy_mj is from the previous poll */
	unsigned long long energy_mj;
	unsigned long long sampled_until_us;
	double unsampled_s;
	double sampled_busy_s;
	bool job_sampled;
};

struct nvml {
	struct functions call;
	ARRAY(struct nvml_device) devices;
	double last_s;
};

struct pid_filter {
	nvml_pid_filter *contains;
	void *context;
};

/* Never closed: the library may leave threads and exit handlers behind. */
static bool load(struct functions *call, struct error *error)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);

	if (library && (call->init = dlsym(library, "nvmlInit_v2")) &&
	    (call->shutdown = dlsym(library, "nvmlShutdown")) &&
	    (call->describe = dlsym(library, "nvmlErrorString")) &&
	    (call->count = dlsym(library, "nvmlDeviceGetCount_v2")) &&
	    (call->handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2")) &&
	    (call->name = dlsym(library, "nvmlDeviceGetName")) &&
	    (call->processes[LIST_COMPUTE] =
		     dlsym(library, "nvmlDeviceGetComputeRunningProcesses")) &&
	    (call->samples = dlsym(library, "nvmlDeviceGetProcessUtilization")) &&
	    (call->utilization = dlsym(library, "nvmlDeviceGetUtilizationRates")) &&
	    (call->energy = dlsym(library, "nvmlDeviceGetTotalEnergyConsumption")) &&
	    (call->power = dlsym(library, "nvmlDeviceGetPowerUsage"))) {
		call->processes[LIST_MPS] =
			dlsym(library, "nvmlDeviceGetMPSComputeRunningProcesses");
		call->processes[LIST_GRAPHICS] =
			dlsym(library, "nvmlDeviceGetGraphicsRunningProcesses");
		call->max_instances = dlsym(library, "nvmlDeviceGetMaxMigDeviceCount");
		call->instance = dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex");
		call->memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
		call->cores = dlsym(library, "nvmlDeviceGetNumGpuCores");
		call->top_clock = dlsym(library, "nvmlDeviceGetMaxClockInfo");
		return true;
	}
	if (library)
		error_set(error, "cannot use the NVIDIA driver: %s", dlerror());
	else
		error_set(error, "no NVIDIA driver on this node");
	return false;
}

/* The driver stamps its samples with the time of day. */
static unsigned long long driver_now_us(void)
{
	return clock_read_ns(CLOCK_REALTIME) / MICROSECOND_NS;
}

static enum status add_handle(struct nvml *nvml, void *handle, unsigned index, int instance)
{
	struct nvml_device device = {
		.handle = handle,
		.usage = {.index = index, .instance = instance, .peak_memory_bytes = NAN},
		.sampled_until_us = driver_now_us(),
	};
	enum status status = nvml->call.processes[LIST_COMPUTE](handle, &(unsigned){0}, NULL);

	if (status == SUCCESS || status == INSUFFICIENT_SIZE)
		status = nvml->call.name(device.handle, device.usage.name,
					 sizeof(device.usage.name));
	if (status == SUCCESS)
		array_push(&nvml->devices, device);
	return status;
}

/* On a GPU with MIG, only root may list the processes. A user may query their own instances. */
static enum status add_device(struct nvml *nvml, unsigned index)
{
	const struct functions *call = &nvml->call;
	void *handle, *instance;
	enum status status = call->handle(index, &handle);
	unsigned most = 0;
	bool is_divided = false;

	if (status != SUCCESS)
		return status;
	if (call->max_instances && call->instance && call->max_instances(handle, &most) != SUCCESS)
		most = 0;
	for (unsigned i = 0; i < most; i++) {
		if (call->instance(handle, i, &instance) != SUCCESS)
			continue;
		is_divided = true;
		status = add_handle(nvml, instance, index, (int)i);
	}
	return is_divided ? status : add_handle(nvml, handle, index, -1);
}

static bool add_devices(struct nvml *nvml, struct error *error)
{
	unsigned count = 0;
	enum status status = nvml->call.count(&count);

	/* A scheduler's device cgroup bars the GPUs of other jobs, which is no failure. */
	for (unsigned index = 0; index < count; index++)
		status = add_device(nvml, index);
	if (nvml->devices.count)
		return true;
	if (status == SUCCESS)
		return error_set(error, "no NVIDIA GPU on this node");
	return error_set(error, "cannot see the processes on any GPU: %s",
			 nvml->call.describe(status));
}

struct nvml *nvml_open(double now_s, struct error *error)
{
	struct functions call;

	if (!load(&call, error))
		return NULL;
	enum status status = call.init();

	if (status != SUCCESS) {
		error_set(error, "cannot use the NVIDIA driver: %s", call.describe(status));
		error_remedy(error, "Check that nvidia-smi works.");
		return NULL;
	}
	struct nvml *nvml = alloc_zeroed(1, sizeof(*nvml));

	nvml->call = call;
	nvml->last_s = now_s;
	if (add_devices(nvml, error))
		return nvml;
	nvml_close(nvml);
	return NULL;
}

/* Adds those that the list does not have yet. */
static enum status list_processes(const struct functions *call, enum list which, void *handle,
				  process_list *list)
{
	AUTO_FREE struct process *processes = NULL;
	enum status status = call->processes[which] ? INSUFFICIENT_SIZE : NOT_SUPPORTED;
	unsigned count = FIRST_CAPACITY;
	const size_t earlier = list->count;

	for (int i = 0; i < FETCH_ATTEMPTS && status == INSUFFICIENT_SIZE; i++) {
		processes = alloc_resize(processes, count, sizeof(*processes));
		status = call->processes[which](handle, &count, processes);
	}
	for (unsigned i = 0; status == SUCCESS && i < count; i++) {
		size_t at = 0;

		while (at < earlier && list->items[at].pid != processes[i].pid)
			at++;
		if (at == earlier)
			array_push(list, processes[i]);
	}
	return status;
}

/* It holds the device for its clients, and does no work of its own. */
static bool is_mps_server(unsigned pid)
{
	AUTO_FREE char *name = file_text("/proc/%u/comm", pid);

	return name && !strcmp(name, "nvidia-cuda-mps");
}

/* A process leaves the job at its exit, and the list only once its context has been torn down. */
static bool is_own(const struct nvml_device *device, struct pid_filter job, unsigned pid)
{
	array_each (process, &device->own)
		if (process->pid == pid)
			return true;
	return job.contains(pid, job.context);
}

/*
 * Whether the job is on the device. If so, records its memory, and whether others share the device.
 */
static bool poll_processes(const struct functions *call, struct nvml_device *device,
			   struct pid_filter job)
{
	process_list all = {0}, own = {0};
	bool has_others = false;
	double memory_bytes = 0;

	if (list_processes(call, LIST_COMPUTE, device->handle, &all) != SUCCESS)
		device->blind_spot = "the driver stopped listing the processes of a GPU";

	bool lists_clients = list_processes(call, LIST_MPS, device->handle, &all) == SUCCESS;
	size_t computing = all.count;

	list_processes(call, LIST_GRAPHICS, device->handle, &all);
	for (size_t i = 0; i < all.count; i++) {
		struct process process = all.items[i];
		bool is_server = i < computing && is_mps_server(process.pid);

		if (is_server && !lists_clients)
			device->blind_spot =
				"this driver does not report which processes use a GPU through MPS";
		if (is_own(device, job, process.pid)) {
			array_push(&own, process);
			memory_bytes += process.memory_bytes == MEMORY_NOT_AVAILABLE
						? NAN
						: (double)process.memory_bytes;
		} else {
			has_others |= i < computing && !is_server;
		}
	}
	array_free(&all);
	array_free(&device->own);
	device->own = own;
	if (!own.count)
		return false;
	device->usage.shared |= has_others;
	device->usage.peak_memory_bytes = fmax(device->usage.peak_memory_bytes, memory_bytes);
	return true;
}

/* Gives the job's percentage of the SMs since the previous samples. */
static enum status read_samples(const struct functions *call, struct nvml_device *device,
				struct pid_filter job, double *percent)
{
	AUTO_FREE struct sample *samples = NULL;
	const unsigned long long after_us = device->sampled_until_us;
	enum status status = INSUFFICIENT_SIZE;
	unsigned count = FIRST_CAPACITY;

	for (int i = 0; i < FETCH_ATTEMPTS && status == INSUFFICIENT_SIZE; i++) {
		free(samples);
		samples = alloc_zeroed(count, sizeof(*samples));
		status = call->samples(device->handle, samples, &count, after_us);
	}
	for (unsigned i = 0; status == SUCCESS && i < count; i++) {
		const struct sample *sample = &samples[i];

		/* Some drivers count entries that they did not fill in. */
		if (!sample->pid || sample->sm_percent > 100 || sample->time_us <= after_us)
			continue;
		if (sample->time_us > device->sampled_until_us)
			device->sampled_until_us = sample->time_us;
		if (is_own(device, job, sample->pid)) {
			*percent += sample->sm_percent;
			device->job_sampled = true;
		}
	}
	return status == SUCCESS && device->sampled_until_us == after_us ? NOT_FOUND : status;
}

static void poll_samples(const struct functions *call, struct nvml_device *device,
			 struct pid_filter job, double interval_s)
{
	double percent = 0;
	enum status status = read_samples(call, device, job, &percent);

	/* No sample means that the device idled, or that we poll faster than the driver samples. */
	device->unsampled_s =
		fmin(device->unsampled_s + interval_s, fmax(interval_s, MAX_SAMPLE_PERIOD_S));
	if (status == SUCCESS) {
		device->sampled_busy_s += fmin(percent / 100, 1) * device->unsampled_s;
		device->unsampled_s = 0;
	} else if (status != NOT_FOUND) {
		device->sampled_busy_s = NAN;
	}
	/*
	 * If a busy device never has a sample for the job, it may be hiding the job, as behind MPS.
	 */
	device->usage.job_busy_s =
		device->job_sampled || device->usage.busy_s == 0 ? device->sampled_busy_s : NAN;
}

static double energy_step_j(const struct functions *call, struct nvml_device *device,
			    double interval_s)
{
	unsigned long long before_mj = device->energy_mj;
	bool had_energy = device->has_energy;
	unsigned milliwatts;

	device->has_energy = call->energy(device->handle, &device->energy_mj) == SUCCESS;
	if (had_energy && device->has_energy && device->energy_mj >= before_mj)
		return (device->energy_mj - before_mj) / 1e3;
	if (call->power(device->handle, &milliwatts) == SUCCESS)
		return milliwatts / 1e3 * interval_s;
	return NAN;
}

static void poll_device(const struct functions *call, struct nvml_device *device,
			struct pid_filter job, double interval_s)
{
	struct nvml_usage *usage = &device->usage;
	struct utilization utilization;

	if (!poll_processes(call, device, job)) {
		device->has_energy = false;
		device->sampled_until_us = driver_now_us();
		device->unsampled_s = 0;
		return;
	}
	device->used = true;
	usage->observed_s += interval_s;
	usage->energy_j += usage->instance < 0 ? energy_step_j(call, device, interval_s) : NAN;
	if (call->utilization(device->handle, &utilization) == SUCCESS)
		usage->busy_s += utilization.gpu_percent / 100.0 * interval_s;
	else
		usage->busy_s = NAN;
	poll_samples(call, device, job, interval_s);
}

void nvml_poll(struct nvml *nvml, double now_s, nvml_pid_filter *in_job, void *context)
{
	array_each (device, &nvml->devices)
		poll_device(&nvml->call, device, (struct pid_filter){in_job, context},
			    now_s - nvml->last_s);
	nvml->last_s = now_s;
}

const struct nvml_usage *nvml_usage(const struct nvml *nvml, size_t index)
{
	for (size_t i = 0; i < nvml->devices.count; i++)
		if (nvml->devices.items[i].used && index-- == 0)
			return &nvml->devices.items[i].usage;
	return NULL;
}

const char *nvml_blind_spot(const struct nvml *nvml)
{
	array_each (device, &nvml->devices)
		if (device->blind_spot)
			return device->blind_spot;
	return NULL;
}

bool nvml_card(const struct nvml *nvml, size_t index, struct nvml_card *card)
{
	if (index >= nvml->devices.count)
		return false;

	const struct nvml_device *device = &nvml->devices.items[index];
	const struct functions *call = &nvml->call;
	struct memory memory;
	unsigned cores, megahertz;

	*card = (struct nvml_card){device->usage.name, NAN, NAN};
	if (call->memory && call->memory(device->handle, &memory) == SUCCESS)
		card->memory_bytes = (double)memory.total_bytes ?: NAN;
	if (call->cores && call->top_clock && call->cores(device->handle, &cores) == SUCCESS &&
	    call->top_clock(device->handle, SM_CLOCK, &megahertz) == SUCCESS)
		card->flops_per_s = 2e6 * cores * megahertz ?: NAN;
	return true;
}

void nvml_close(struct nvml *nvml)
{
	if (!nvml)
		return;
	nvml->call.shutdown();
	array_each (device, &nvml->devices)
		array_free(&device->own);
	array_free(&nvml->devices);
	free(nvml);
}
