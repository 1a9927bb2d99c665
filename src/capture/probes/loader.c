#include "capture/probes/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "base/thread.h"
#include "capture/probes/used_types.h"
#include "capture/probes/verifier.h"
#include "host/process.h"
#include "probes.skel.h"

/* The probes hold about 90, and the recorder needs the rest. */
#define MIN_DESCRIPTORS 128

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && getenv("WHORL_DEBUG") ? vfprintf(stderr, format, arguments)
							      : 0;
}

void loader_silence_libbpf(void)
{
	libbpf_set_print(print_libbpf);
}

static void drop_hook(struct loaded_probes *loaded, enum hook hook, const char *why)
{
	if (loaded->hooks & HOOK_BIT(hook))
		loaded->absences[hook] = alloc_printf("the %s hook %s", hooks[hook].name, why);
	loaded->hooks &= ~HOOK_BIT(hook);
}

static void drop_dependants(struct loaded_probes *loaded)
{
	if (!(loaded->hooks & HOOK_BIT(HOOK_WALK)))
		drop_hook(loaded, HOOK_ADOPTION, "needs the walk hook");
	for (int hook = 0; hook < HOOK_COUNT && !(loaded->hooks & HOOK_BIT(HOOK_CALLS)); hook++)
		if (HOOKS_AFTER_CALLS & HOOK_BIT(hook))
			drop_hook(loaded, hook, "needs the calls hook");
}

static bool explain_refusal(struct error *error)
{
	if (errno == EPERM && geteuid() != 0) {
		error_set(error, "cannot load the probes: permission denied");
		return error_remedy(error,
				    "For the full profile, run whorl with sudo, or ask an "
				    "administrator to start `whorl daemon`. See `whorl doctor`.");
	}
	if (access("/sys/kernel/btf/vmlinux", R_OK)) {
		error_set(error, "cannot load the probes: this kernel has no BTF type information");
		return error_remedy(error, "The kernel must be built with CONFIG_DEBUG_INFO_BTF, "
					   "and /sys must be mounted.");
	}
	error_system(error, "cannot load the probes");
	return error_remedy(
		error,
		error->number == EPERM
			? "Run whorl on the host, outside any container."
			: "Run `WHORL_DEBUG=1 whorl doctor` to see the kernel's own message.");
}

static size_t program_count(enum hook hook)
{
	size_t count = 0;

	while (hooks[hook].programs[count])
		count++;
	return count;
}

static void close_and_forget(int *descriptor)
{
	close_descriptor(descriptor);
	*descriptor = -1;
}

/* The verifier's threads begin on the programs while libbpf still loads the object. */
struct object_load {
	struct object_options options;
	unsigned chosen, postponed;
	int types_file, ring;
	struct probes_bpf *object;
	struct verifier *verifier;
	const struct kernel_types *types;
	int failure; /* errno */
};

static void *open_object(void *context)
{
	struct object_load *load = context;

	load->object = object_open(&load->options, load->types_file);
	if (!load->object ||
	    !used_types_write(load->types_file, load->types, bpf_object__btf(load->object->obj)))
		load->failure = errno;
	return NULL;
}

static void *make_ring(void *context)
{
	struct object_load *load = context;

	load->ring = object_make_ring(&load->options);
	return NULL;
}

static int give_maps(const struct object_load *load, const struct probes_bpf *shared)
{
	if (shared)
		return object_share_maps(load->object, shared);
	return load->ring < 0 ? load->ring : bpf_map__reuse_fd(load->object->maps.ring, load->ring);
}

/* Makes the maps, unless it takes those of `shared`. Sets errno. */
static bool load_object(struct object_load *load, const struct probes_bpf *shared)
{
	load->types_file = memfd_create("types", MFD_CLOEXEC);
	load->ring = -1;
	load->verifier = verifier_start(load->types);
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		for (size_t i = 0; load->postponed & HOOK_BIT(hook) && i < program_count(hook); i++)
			verifier_postpone(load->verifier, hooks[hook].programs[i]);
	verifier_divert(load->verifier);
	if (shared)
		open_object(load);
	else
		thread_run_both(open_object, load, make_ring, load);
	if (!load->failure) {
		object_choose_programs(load->object, load->chosen);
		load->failure = -(give_maps(load, shared) ?: probes_bpf__load(load->object));
	}
	verifier_divert(NULL);
	close_descriptor(&load->ring);
	close_descriptor(&load->types_file);
	errno = load->failure;
	return !load->failure;
}

/* Returns those of the chosen hooks of which the kernel refused a program. */
static unsigned take_programs(struct loaded_probes *loaded, struct verifier *verifier,
			      unsigned chosen)
{
	unsigned refused = 0;

	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		for (size_t i = 0; chosen & HOOK_BIT(hook) && i < program_count(hook); i++) {
			int *descriptor = &loaded->programs[hook][i].descriptor;

			close_descriptor(descriptor);
			*descriptor = verifier_take(verifier, hooks[hook].programs[i]);
			refused |= *descriptor < 0 ? HOOK_BIT(hook) : 0;
		}
	}
	return refused;
}

/* A kernel may refuse a direct read that it allows through the helper. Returns what it refuses. */
static unsigned retry_without_direct_reads(struct loaded_probes *loaded, unsigned refused)
{
	struct object_load load = {
		.options = loaded->options, .chosen = refused, .types = &loaded->types};

	if (!refused || !(load.options.hooks & HOOK_BIT(HOOK_DIRECT_READS)))
		return refused;
	load.options.hooks &= ~HOOK_BIT(HOOK_DIRECT_READS);
	if (load_object(&load, loaded->object))
		refused = take_programs(loaded, load.verifier, refused);
	verifier_stop(load.verifier);
	probes_bpf__destroy(load.object);
	return refused;
}

/* A program with types was bound to its tracepoint or iterator as it was loaded. */
static int link_to_section(int program, const char *section)
{
	const char *target = strchr(section, '/') + 1;

	if (text_starts_with(section, "iter/"))
		return bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
	if (!text_starts_with(section, "raw_tp/"))
		return bpf_raw_tracepoint_open(NULL, program);

	int link = bpf_raw_tracepoint_open(target, program);

	if (link < 0 && !strcmp(target, "io_uring_submit_req"))
		return bpf_raw_tracepoint_open("io_uring_submit_sqe", program);
	return link;
}

static bool attach(struct loaded_probes *loaded, enum hook hook, struct error *error)
{
	for (size_t i = 0; i < program_count(hook); i++) {
		struct loaded_program *program = &loaded->programs[hook][i];
		const char *name = hooks[hook].programs[i];
		const char *section = bpf_program__section_name(
			bpf_object__find_program_by_name(loaded->object->obj, name));

		if (hook == HOOK_SAMPLES)
			return sampler_start(loaded->samplers, SAMPLED_CLOCK, program->descriptor,
					     error);
		if (hook == HOOK_FAULTS)
			return sampler_start(loaded->samplers, SAMPLED_MINOR_FAULTS,
					     program->descriptor, error) &&
			       sampler_start(loaded->samplers, SAMPLED_MAJOR_FAULTS,
					     program->descriptor, error);
		program->link = link_to_section(program->descriptor, section);
		if (program->link < 0)
			return error_system(error, "cannot attach %s", name);
	}
	return true;
}

/* Otherwise the hook's programs that were attached would keep counting. */
static void detach(struct loaded_probes *loaded, enum hook hook)
{
	for (size_t i = 0; i < program_count(hook); i++)
		close_and_forget(&loaded->programs[hook][i].link);
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		if (hook == sampler_hook(event))
			sampler_pause(&loaded->samplers[event]);
}

bool loader_attach(struct loaded_probes *loaded, unsigned wanted, struct error *error)
{
	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		bool is_wanted = wanted & loaded->hooks & ~loaded->postponed & HOOK_BIT(hook);

		if (is_wanted == !!(loaded->attached & HOOK_BIT(hook)))
			continue;
		if (!is_wanted ||
		    (hook != HOOK_SAMPLES && hook != HOOK_FAULTS && !attach(loaded, hook, error))) {
			detach(loaded, hook);
			if (is_wanted)
				return false;
		}
		loaded->attached ^= HOOK_BIT(hook);
	}
	return true;
}

static int first_refusal(const struct loaded_probes *loaded, enum hook hook)
{
	const struct loaded_program *program = loaded->programs[hook];

	while (program->descriptor >= 0)
		program++;
	return -program->descriptor;
}

/* Waits for the chosen hooks' programs, and attaches them. Fails if an essential one is missing. */
static bool start_hooks(struct loaded_probes *loaded, unsigned chosen, struct error *error)
{
	unsigned refused =
		retry_without_direct_reads(loaded, take_programs(loaded, loaded->verifier, chosen));

	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		if (!(refused & HOOK_BIT(hook)))
			continue;
		if (HOOK_BIT(hook) & ESSENTIAL_HOOKS) {
			errno = first_refusal(loaded, hook);
			return explain_refusal(error);
		}
		drop_hook(loaded, hook, "is refused by this kernel");
	}
	drop_dependants(loaded);
	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		if (!(loaded->hooks & chosen & HOOK_BIT(hook)) || attach(loaded, hook, error))
			continue;
		if (HOOK_BIT(hook) & ESSENTIAL_HOOKS)
			return false;

		AUTO_FREE char *why = alloc_printf("failed: %s", error->cause);

		detach(loaded, hook);
		drop_hook(loaded, hook, why);
		drop_dependants(loaded);
	}
	loaded->attached |= loaded->hooks & chosen;
	return true;
}

void loader_finish(struct loaded_probes *loaded)
{
	struct error ignored;

	if (!loaded->verifier)
		return;
	start_hooks(loaded, loaded->postponed, &ignored);
	loaded->postponed = 0;
	verifier_stop(TAKE(loaded->verifier));
	kernel_types_free(&loaded->types);
}

int loader_iterate(const struct loaded_probes *loaded, enum hook hook, size_t program)
{
	if (!(loaded->attached & HOOK_BIT(hook)))
		return -1;
	return bpf_iter_create(loaded->programs[hook][program].link);
}

static bool may_load(void)
{
	int map = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, sysconf(_SC_PAGESIZE), NULL);

	return map >= 0 && !close(map);
}

static void *read_kernel_types(void *types)
{
	kernel_types_read(types);
	return NULL;
}

static void *drop_missing_features(void *context)
{
	struct loaded_probes *loaded = context;
	unsigned features = hooks_supported_features() | HOOK_BIT(HOOK_DIRECT_READS);

	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (!hooks[hook].programs[0] && !(features & HOOK_BIT(hook)))
			drop_hook(loaded, hook, "is not in this kernel");
	if (!hooks_may_allocate()) {
		drop_hook(loaded, HOOK_RINGS, "is not in this kernel");
		drop_hook(loaded, HOOK_FAULTS, "is not in this kernel");
	}
	return NULL;
}

static void drop_missing_hooks(struct loaded_probes *loaded)
{
	const struct kernel_types *types = &loaded->types;

	thread_run_both(drop_missing_features, loaded, read_kernel_types, &loaded->types);
	if (!kernel_types_typedef(types, "btf_trace_sock_send_length"))
		drop_hook(loaded, HOOK_SOCKET_LENGTHS, "is not in this kernel");
	if (!kernel_types_record(types, "maple_range_64"))
		drop_hook(loaded, HOOK_FAULTS, "is not in this kernel");
	if (!types->cast_function || !types->block_type)
		drop_hook(loaded, HOOK_DIRECT_READS, "is not in this kernel");
	drop_dependants(loaded);
}

/*
 * Another CPU loads the walks while the other hooks are attached and the profile is created. An
 * adoption begins with a walk.
 */
static unsigned hooks_to_postpone(const struct loaded_probes *loaded)
{
	if (loaded->hooks & HOOK_BIT(HOOK_ADOPTION) || loaded->options.sharing ||
	    sampler_own_cpus() < 2)
		return 0;
	return HOOK_BIT(HOOK_WALK);
}

static bool load_and_attach(struct loaded_probes *loaded, struct error *error)
{
	if (!may_load())
		return explain_refusal(error);
	if (sysconf(_SC_OPEN_MAX) < MIN_DESCRIPTORS) {
		error_set(error, "cannot load the probes: the limit on open files is too low");
		return error_remedy(error, "Raise it to at least %d with `ulimit -n`.",
				    MIN_DESCRIPTORS);
	}
	if (!process_visible_namespace()) {
		error_set(error, "cannot load the probes: /proc does not show whorl's processes");
		return error_remedy(error, "Mount /proc for this PID namespace.");
	}
	drop_missing_hooks(loaded);
	loaded->options.hooks = loaded->hooks;
	loaded->postponed = loaded->hooks & hooks_to_postpone(loaded);

	struct object_load load = {loaded->options, loaded->hooks, loaded->postponed,
				   .types = &loaded->types};
	bool is_loaded = load_object(&load, NULL);

	loaded->object = load.object;
	loaded->verifier = load.verifier;
	if (!is_loaded)
		return explain_refusal(error);
	if (!start_hooks(loaded, loaded->hooks & ~loaded->postponed, error))
		return false;
	if (!loaded->postponed)
		loader_finish(loaded);
	return true;
}

static void init(struct loaded_probes *loaded, struct object_options options)
{
	*loaded = (struct loaded_probes){.hooks = options.hooks, .options = options};
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		for (size_t i = 0; i < MAX_HOOK_PROGRAMS; i++)
			loaded->programs[hook][i] = (struct loaded_program){-1, -1};
}

bool loader_load(struct loaded_probes *loaded, struct object_options options, struct error *error)
{
	unsigned off;

	init(loaded, options);
	if (!hooks_switched_off(&off, error))
		return false;
	if (off & ESSENTIAL_HOOKS) {
		error_set(error, "WHORL_WITHOUT switches the probes off");
		return error_remedy(error, "Unset WHORL_WITHOUT to get the full profile.");
	}
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (off & HOOK_BIT(hook))
			drop_hook(loaded, hook, "is switched off by WHORL_WITHOUT");
	loader_silence_libbpf();
	return load_and_attach(loaded, error);
}

void loader_unload(struct loaded_probes *loaded)
{
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		sampler_stop(&loaded->samplers[event]);
	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		for (size_t i = 0; i < program_count(hook); i++) {
			close_descriptor(&loaded->programs[hook][i].link);
			close_descriptor(&loaded->programs[hook][i].descriptor);
		}
		free(loaded->absences[hook]);
	}
	verifier_stop(loaded->verifier);
	kernel_types_free(&loaded->types);
	probes_bpf__destroy(loaded->object);
}

uint64_t loader_skipped_runs(const struct loaded_probes *loaded, enum hook hook)
{
	uint64_t skipped = 0;

	for (size_t i = 0; loaded->hooks & HOOK_BIT(hook) && i < program_count(hook); i++) {
		struct bpf_prog_info info = {0};
		__u32 size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(loaded->programs[hook][i].descriptor, &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}
