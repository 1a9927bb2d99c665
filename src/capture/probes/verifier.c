#include "capture/probes/verifier.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/thread.h"
#include "bpf/placeholders.h"
#include "capture/probes/sampler.h"

/* With the thread that waits. More would only wait for the largest program. */
#define MAX_THREADS 6
#define LOG_BYTES (16 << 20)

static const struct program_kind {
	const char *section;
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
} kinds[] = {
	{"tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP},
	{"iter/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER},
	{"raw_tp/", BPF_PROG_TYPE_RAW_TRACEPOINT, 0},
	{"perf_event", BPF_PROG_TYPE_PERF_EVENT, 0},
};

struct relocated_program {
	const char *name, *target; /* these belong to the object */
	const struct program_kind *kind;
	struct bpf_insn *code;
	size_t length;
	struct bpf_prog_load_opts options;
	bool is_postponed, is_begun, is_done;
	int result;
};

struct verifier {
	const struct kernel_types *types;
	ARRAY(const char *) postponed;
	pthread_t threads[MAX_THREADS - 1];
	size_t thread_count;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	ARRAY(struct relocated_program *) programs;
	bool is_diverting, is_stopping;
};

/* libbpf's callback has no context of its own. */
static struct verifier *diverting;

static void fill_placeholders(const struct verifier *verifier, struct relocated_program *program)
{
	for (struct bpf_insn *at = program->code; at < program->code + program->length; at++) {
		if (at->imm == PLACEHOLDER_CAST && at->code == (BPF_JMP | BPF_CALL)) {
			at->src_reg = BPF_PSEUDO_KFUNC_CALL;
			at->imm = verifier->types->cast_function;
		} else if (at->imm == PLACEHOLDER_BLOCK_TYPE && BPF_OP(at->code) == BPF_MOV) {
			at->imm = verifier->types->block_type;
		}
	}
}

static uint32_t target_id(const struct verifier *verifier, const struct relocated_program *program)
{
	bool is_iterator = program->kind->attach_type == BPF_TRACE_ITER;
	AUTO_FREE char *name =
		alloc_printf("%s%s", is_iterator ? "bpf_iter_" : "btf_trace_", program->target);

	return is_iterator ? kernel_types_function(verifier->types, name)
			   : kernel_types_typedef(verifier->types, name);
}

static int submit(const struct relocated_program *program)
{
	return bpf_prog_load(program->kind->type, program->name, "Dual MIT/GPL", program->code,
			     program->length, (void *)&program->options);
}

static void print_refusal(struct relocated_program *program)
{
	AUTO_FREE char *log = alloc_zeroed(LOG_BYTES, 1);

	program->options.log_buf = log;
	program->options.log_size = LOG_BYTES;
	program->options.log_level = 1;
	close_descriptor(&(int){submit(program)});
	fprintf(stderr, "%s: %s\n%s", program->name, strerror(-program->result), log);
}

static void load(const struct verifier *verifier, struct relocated_program *program)
{
	fill_placeholders(verifier, program);
	if (program->kind->type == BPF_PROG_TYPE_TRACING)
		program->options.attach_btf_id = target_id(verifier, program);
	program->result = submit(program);
	if (program->result < 0 && getenv("WHORL_DEBUG"))
		print_refusal(program);
	free(TAKE(program->code));
}

/* The largest comes first, so that the threads finish together. */
static struct relocated_program *next_program(const struct verifier *verifier)
{
	struct relocated_program *best = NULL;

	array_each (each, &verifier->programs) {
		struct relocated_program *program = *each;

		if (!program->is_begun &&
		    (!best || (ORDER(best->is_postponed, program->is_postponed)
				       ?: ORDER(program->length, best->length)) > 0))
			best = program;
	}
	return best && best->is_postponed && verifier->is_diverting ? NULL : best;
}

/* Call it with the lock held. Without a program, it waits for a change. */
static void work_or_wait(struct verifier *verifier, struct relocated_program *program)
{
	if (!program) {
		pthread_cond_wait(&verifier->changed, &verifier->lock);
		return;
	}
	program->is_begun = true;
	pthread_mutex_unlock(&verifier->lock);
	load(verifier, program);
	pthread_mutex_lock(&verifier->lock);
	program->is_done = true;
	pthread_cond_broadcast(&verifier->changed);
}

static void *work(void *context)
{
	struct verifier *verifier = context;

	pthread_mutex_lock(&verifier->lock);
	while (!verifier->is_stopping && (verifier->is_diverting || next_program(verifier)))
		work_or_wait(verifier, next_program(verifier));
	pthread_mutex_unlock(&verifier->lock);
	return NULL;
}

static void *copy_of(const void *items, size_t count, size_t size)
{
	return count ? alloc_copy(items, count * size) : NULL;
}

static struct relocated_program *copy_program(const struct bpf_program *original,
					      const struct bpf_prog_load_opts *options,
					      const struct program_kind *kind)
{
	struct relocated_program *program = alloc_zeroed(1, sizeof(*program));

	program->name = bpf_program__name(original);
	program->target = bpf_program__section_name(original) + strlen(kind->section);
	program->kind = kind;
	program->length = bpf_program__insn_cnt(original);
	program->code =
		copy_of(bpf_program__insns(original), program->length, sizeof(struct bpf_insn));
	program->options = *options;
	program->options.sz = sizeof(program->options);
	program->options.expected_attach_type = kind->attach_type;
	/* Source lines only make the kernel's message readable. */
	if (!getenv("WHORL_DEBUG"))
		program->options.line_info_cnt = 0;
	program->options.func_info =
		copy_of(options->func_info, options->func_info_cnt, options->func_info_rec_size);
	program->options.line_info = copy_of(options->line_info, program->options.line_info_cnt,
					     options->line_info_rec_size);
	array_each (name, &diverting->postponed)
		program->is_postponed |= !strcmp(*name, program->name);
	return program;
}

static int take_over(struct bpf_program *original, struct bpf_prog_load_opts *options, long kind)
{
	struct bpf_insn empty[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
				   {.code = BPF_JMP | BPF_EXIT}};
	struct relocated_program *program = copy_program(original, options, &kinds[kind]);

	pthread_mutex_lock(&diverting->lock);
	array_push(&diverting->programs, {program});
	pthread_cond_signal(&diverting->changed);
	pthread_mutex_unlock(&diverting->lock);
	if (diverting->thread_count + 1 < MIN(sampler_own_cpus(), MAX_THREADS))
		diverting->thread_count += thread_start_aside(
			&diverting->threads[diverting->thread_count], work, diverting);
	*options = (struct bpf_prog_load_opts){.sz = options->sz};
	return bpf_program__set_insns(original, empty, COUNT_OF(empty));
}

void verifier_divert(struct verifier *verifier)
{
	static int handlers[COUNT_OF(kinds)], lasting_handler;
	struct verifier *changed = verifier ?: diverting;

	/* libbpf 1.1 goes on using its list of handlers after it has freed an empty one. */
	if (!lasting_handler)
		lasting_handler =
			libbpf_register_prog_handler("whorl", BPF_PROG_TYPE_UNSPEC, 0, NULL);
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = kind,
			    .prog_prepare_load_fn = take_over);

		/* libbpf reads the kernel's types for no program of this type. */
		if (verifier)
			handlers[kind] = libbpf_register_prog_handler(
				kinds[kind].section, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &options);
		else
			libbpf_unregister_prog_handler(handlers[kind]);
	}
	diverting = verifier;
	pthread_mutex_lock(&changed->lock);
	changed->is_diverting = verifier;
	pthread_cond_broadcast(&changed->changed);
	pthread_mutex_unlock(&changed->lock);
}

struct verifier *verifier_start(const struct kernel_types *types)
{
	struct verifier *verifier = alloc_zeroed(1, sizeof(*verifier));

	verifier->types = types;
	pthread_mutex_init(&verifier->lock, NULL);
	pthread_cond_init(&verifier->changed, NULL);
	return verifier;
}

void verifier_postpone(struct verifier *verifier, const char *name)
{
	array_push(&verifier->postponed, {name});
}

int verifier_take(struct verifier *verifier, const char *name)
{
	struct relocated_program *program = NULL;

	array_each (each, &verifier->programs)
		program = strcmp((*each)->name, name) == 0 ? *each : program;
	if (!program)
		return -ENOENT;
	pthread_mutex_lock(&verifier->lock);
	while (!program->is_done) {
		struct relocated_program *next = next_program(verifier);

		work_or_wait(verifier,
			     next && next->is_postponed && !program->is_postponed ? NULL : next);
	}
	pthread_mutex_unlock(&verifier->lock);

	int result = program->result;

	program->result = -ENOENT;
	return result;
}

void verifier_stop(struct verifier *verifier)
{
	if (!verifier)
		return;
	pthread_mutex_lock(&verifier->lock);
	verifier->is_stopping = true;
	pthread_mutex_unlock(&verifier->lock);
	while (verifier->thread_count)
		pthread_join(verifier->threads[--verifier->thread_count], NULL);
	array_each (each, &verifier->programs) {
		struct relocated_program *program = *each;

		if (program->is_done)
			close_descriptor(&program->result);
		free((void *)program->options.func_info);
		free((void *)program->options.line_info);
		free(program->code);
		free(program);
	}
	array_free(&verifier->programs);
	array_free(&verifier->postponed);
	free(verifier);
}
