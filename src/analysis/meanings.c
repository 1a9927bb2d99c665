/* What a stack and a call say about the time spent there. */
#include "analysis/study.h"

static bool is_mpi(enum role role)
{
	return role == ROLE_MPI || role == ROLE_MPI_IO || role == ROLE_MPI_SETUP;
}

/* Frames come innermost first. */
static void add_frame(struct stack_meaning *stack, enum role role, bool is_named_function)
{
	/* What a device or message library calls works for it; the program's own request wins. */
	bool takes_over =
		role >= ROLE_GPU && (role > stack->role || (is_named_function && role > ROLE_MPI));

	/* A threading runtime also calls the application, so it counts only when innermost. */
	if (takes_over || stack->role == ROLE_SYSTEM)
		stack->role = role;
	stack->has_mpi |= is_mpi(role);
}

void study_meanings(struct study *study, const struct libraries *libraries)
{
	const struct profile *profile = study->profile;
	AUTO_FREE enum role *object_roles =
		alloc_zeroed(profile->objects.count + 1, sizeof(enum role));

	array_each (object, &profile->objects)
		object_roles[object->id] = libraries_object_role(libraries, object->path);
	study->stacks = alloc_zeroed(profile->stack_count + 1, sizeof(*study->stacks));
	array_each (frame, &profile->frames) {
		struct stack_meaning *stack = &study->stacks[frame->stack];
		enum role named =
			frame->symbol ? libraries_symbol_role(frame->symbol) : ROLE_APPLICATION;

		if (!stack->object)
			*stack = (struct stack_meaning){.role = ROLE_SYSTEM,
							.object = frame->object};
		stack->has_threading_runtime |= object_roles[frame->object] == ROLE_THREADING;
		add_frame(stack, named ?: object_roles[frame->object], named);
	}
}

bool is_own_code(const struct study *study, int32_t stack)
{
	return study->stacks[stack].role <= ROLE_SYSTEM;
}

enum part part_of_time(const struct study *study, const struct time_key *key)
{
	enum role role = study->stacks[key->stack].role;
	bool is_blocked = key->state == TIME_BLOCKED;

	if (key->state == TIME_RUNNABLE)
		return PART_CPU_WAIT;
	if (!study->has_probes || key->state == TIME_RUNNING)
		return PART_UNKNOWN;
	if (role == ROLE_MPI_IO)
		return PART_IO;
	if (role >= ROLE_COMMUNICATION)
		return PART_COMMUNICATION;
	if (role == ROLE_GPU)
		return PART_GPU;
	switch ((enum call)key->call) {
	case CALL_NONE:
		if (is_blocked)
			return PART_UNKNOWN;
		return role == ROLE_THREADING || key->work == WORK_SPIN ? PART_SYNCHRONIZATION
									: PART_COMPUTE;
	case CALL_FILE:
		return PART_IO;
	case CALL_SOCKET:
	case CALL_PEER_MEMORY:
	case CALL_PIPE:
		return PART_COMMUNICATION;
	case CALL_GPU:
		return PART_GPU;
	case CALL_LOCK:
	case CALL_YIELD:
		return PART_SYNCHRONIZATION;
	case CALL_CHILD:
		return is_blocked ? PART_COUNT : PART_SYSTEM;
	case CALL_SLEEP:
		return role == ROLE_THREADING ? PART_SYNCHRONIZATION
		       : is_blocked	      ? PART_IDLE
					      : PART_SYSTEM;
	default:
		return PART_SYSTEM;
	}
}
