#include "capture/files/usage_buffer.h"

#define MAX_ENTRIES 2048
/* A second entry with the same key does no harm, so the search may give up. */
#define MAX_SEARCH 8

static void link_entry(struct usage_buffer *usage_buffer, struct buffered_usage *entry)
{
	struct tree_node *node = tree_node(usage_buffer->tree, entry->key.name);

	entry->older = node->unsaved_use;
	node->unsaved_use = entry - usage_buffer->entries.items + 1;
}

struct usage *usage_buffer_entry_for(struct usage_buffer *usage_buffer, struct profile_use key)
{
	uint32_t next = tree_node(usage_buffer->tree, key.name)->unsaved_use;

	for (int step = 0; next && step < MAX_SEARCH; step++) {
		struct buffered_usage *entry = &usage_buffer->entries.items[next - 1];

		if (entry->key.process == key.process && entry->key.error == key.error)
			return &entry->usage;
		next = entry->older;
	}
	if (usage_buffer->entries.count == MAX_ENTRIES)
		usage_buffer_save(usage_buffer);

	struct buffered_usage *entry = array_push(&usage_buffer->entries, {.key = key});

	link_entry(usage_buffer, entry);
	return &entry->usage;
}

void usage_buffer_move(struct usage_buffer *usage_buffer, uint32_t from, uint32_t to)
{
	struct tree_node *old = tree_node(usage_buffer->tree, from);
	uint32_t next = old->unsaved_use;

	old->unsaved_use = 0;
	while (next) {
		struct buffered_usage *entry = &usage_buffer->entries.items[next - 1];

		next = entry->older;
		entry->key.name = entry->key.error ? from : to;
		link_entry(usage_buffer, entry);
	}
	next = old->incoming_moves;
	if (old->has_saved_uses) {
		array_push(&usage_buffer->moves, {from, to, next});
		next = usage_buffer->moves.count;
	}
	old->has_saved_uses = false;
	old->incoming_moves = 0;
	for (struct tree_node *new = tree_node(usage_buffer->tree, to); next;) {
		struct buffered_move *move = &usage_buffer->moves.items[next - 1];

		next = move->next;
		move->to = to;
		move->next = new->incoming_moves;
		new->incoming_moves = move - usage_buffer->moves.items + 1;
	}
}

/* All rows first move to negative ids, since two files may have swapped names. */
static void save_moves(struct usage_buffer *usage_buffer)
{
	array_each (move, &usage_buffer->moves)
		if (move->from != move->to)
			profile_move_uses(usage_buffer->writer, move->from, -(int64_t)move->from);
	array_each (move, &usage_buffer->moves) {
		if (move->from != move->to)
			profile_move_uses(usage_buffer->writer, -(int64_t)move->from, move->to);
		tree_node(usage_buffer->tree, move->to)->has_saved_uses = true;
		tree_node(usage_buffer->tree, move->to)->incoming_moves = 0;
	}
	usage_buffer->moves.count = 0;
}

void usage_buffer_save(struct usage_buffer *usage_buffer)
{
	tree_save(usage_buffer->tree, usage_buffer->writer);
	save_moves(usage_buffer);
	array_each (entry, &usage_buffer->entries) {
		struct tree_node *node = tree_node(usage_buffer->tree, entry->key.name);

		node->unsaved_use = 0;
		node->has_saved_uses |= !entry->key.error;
		profile_add_use(usage_buffer->writer, &entry->key, &entry->usage);
		if (usage_buffer->notice)
			usage_buffer->notice(entry, usage_buffer->context);
	}
	usage_buffer->entries.count = 0;
}

void usage_buffer_free(struct usage_buffer *usage_buffer)
{
	array_free(&usage_buffer->entries);
	array_free(&usage_buffer->moves);
}
