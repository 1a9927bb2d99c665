#include "capture/stacks/chains.h"

#include <string.h>

#include "base/text.h"

#define MAX_FRAME_DEPTH 64
#define MAX_CHAIN 8
/* Each takes 200 bytes. */
#define MAX_CHAINS 32768

struct chain {
	struct chain_frame {
		const struct code_object *object;
		const char *symbol;
	} links[MAX_CHAIN];
};

struct known_chain {
	struct chain chain;
	int32_t id;
};

void chains_init(struct chains *chains, struct profile_writer *writer)
{
	*chains = (struct chains){.writer = writer, .known = MAP_OF(struct known_chain, chain)};
}

void chains_free(struct chains *chains)
{
	map_clear(&chains->known);
	array_free(&chains->has_fixed_code);
}

/* Frames beyond such a frame cannot change how the time is classified. */
static bool is_last_needed(const struct stack_frame *frame)
{
	if (frame->symbol)
		return frame->role != ROLE_MPI && strstr(frame->symbol, "MPI_");
	return object_is_plain_program(frame->object);
}

bool chains_are_decided_by(const struct stack_frames *frames)
{
	array_each (frame, &frames->list)
		if (is_last_needed(frame))
			return true;
	return frames->is_complete || frames->list.count > MAX_FRAME_DEPTH;
}

/* mpi4py calls back into the Python program to pickle, and that time is communication. */
static bool is_under_mpi4py(const struct stack_frames *frames, const struct stack_frame *frame)
{
	for (frame++; frame < frames->list.items + frames->list.count; frame++)
		if (frame->role == ROLE_COMMUNICATION &&
		    text_starts_with(frame->object->name, MPI4PY_PREFIX))
			return true;
	return false;
}

static int reduce(const struct stack_frames *frames, struct chain *chain)
{
	enum role last_role = ROLE_COUNT;
	int length = 0;

	array_each (frame, &frames->list) {
		/* Of a longer chain, the two ends are the most informative. */
		if (!length || chain->links[length - 1].object != frame->object ||
		    frame->role != last_role) {
			if (length == MAX_CHAIN)
				memmove(&chain->links[2], &chain->links[3],
					(--length - 2) * sizeof(struct chain_frame));
			chain->links[length++] = (struct chain_frame){frame->object, NULL};
		}
		if (frame->symbol)
			chain->links[length - 1].symbol = frame->symbol;
		last_role = frame->role;
		if ((is_last_needed(frame) && (frame->symbol || !is_under_mpi4py(frames, frame))) ||
		    frame - frames->list.items == MAX_FRAME_DEPTH - 1)
			break;
	}
	return length;
}

int32_t chains_identify(struct chains *chains, const struct stack_frames *frames)
{
	struct chain chain = {0};
	int length = reduce(frames, &chain);

	if (!length)
		return 0;
	if (chains->known.count >= MAX_CHAINS && !map_find(&chains->known, &chain))
		return STACK_SKIPPED;

	struct known_chain *known = map_obtain(&chains->known, &chain);

	if (known->id)
		return known->id;
	known->id = chains->known.count;
	array_push(&chains->has_fixed_code, {!chain.links[0].object->adapts_to_cpu});
	for (int depth = 0; depth < length; depth++)
		profile_put_frame(chains->writer,
				  &(struct profile_frame){known->id, chain.links[depth].object->id,
							  (char *)chain.links[depth].symbol},
				  depth);
	return known->id;
}

bool chains_is_in_fixed_code(const struct chains *chains, int32_t id)
{
	return id > 0 && chains->has_fixed_code.items[id - 1];
}
