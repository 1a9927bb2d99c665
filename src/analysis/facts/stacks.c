#include "analysis/facts/stacks.h"

#include "analysis/facts/queries.h"
#include "base/text.h"

static bool is_mpi(enum role role)
{
	return role == ROLE_MPI || role == ROLE_MPI_IO || role == ROLE_MPI_SETUP;
}

static bool takes_mutex(const char *symbol)
{
	return symbol && text_matches_any(symbol, NAME_LIST("*pthread_mutex_*lock*",
							    "*pthread_rwlock_*lock*"));
}

/* Frames come innermost first. */
static void add_frame(struct stack_class *stack, enum role role, bool is_named_function)
{
	/*
	 * Code that a GPU or communication library calls works for that library. A function that is
	 * recognised by name, such as MPI_Init, overrides what it calls.
	 */
	bool takes_over =
		role >= ROLE_GPU && (role > stack->role || (is_named_function && role > ROLE_MPI));

	/* A threading runtime also calls the application, so it counts only if innermost. */
	if (takes_over || stack->role == ROLE_SYSTEM)
		stack->role = role;
	stack->has_mpi |= is_mpi(role);
}

struct stack_classes stacks_classify(const struct profile *profile,
				     const struct libraries *libraries)
{
	struct stack_class *stacks = alloc_zeroed(profile->stack_count + 1, sizeof(*stacks));
	AUTO_FREE enum role *object_roles =
		alloc_zeroed(profile->objects.count + 1, sizeof(enum role));

	array_each (object, &profile->objects)
		object_roles[object->id] = libraries_object_role(libraries, object->path);
	array_each (frame, &profile->frames) {
		struct stack_class *stack = &stacks[frame->stack];
		enum role named =
			frame->symbol ? libraries_symbol_role(frame->symbol) : ROLE_APPLICATION;

		if (!stack->object)
			*stack = (struct stack_class){.role = ROLE_SYSTEM, .object = frame->object};
		stack->has_threading_runtime |= object_roles[frame->object] == ROLE_THREADING;
		stack->takes_mutex |= takes_mutex(frame->symbol);
		add_frame(stack, named ?: object_roles[frame->object], named);
	}
	return (struct stack_classes){stacks, has_probes(profile)};
}

void stack_classes_free(struct stack_classes *stacks)
{
	free(stacks->by_id);
}

bool stack_is_own_code(const struct stack_classes *stacks, int32_t stack)
{
	return stacks->by_id[stack].role <= ROLE_SYSTEM;
}

enum part part_of_time(const struct stack_classes *stacks, const struct time_key *key)
{
	enum role role = stacks->by_id[key->stack].role;
	bool is_blocked = key->state == TIME_BLOCKED;

	if (key->state == TIME_RUNNABLE)
		return PART_CPU_WAIT;
	if (!stacks->has_probes || key->state == TIME_RUNNING)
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
