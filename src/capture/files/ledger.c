#include "capture/files/ledger.h"

#define MOST_ENTRIES 2048
/* A second entry with the same key does no harm, so the search may give up. */
#define LONGEST_SEARCH 8

static void link_entry(struct ledger *ledger, struct ledger_entry *entry)
{
	struct tree_node *node = tree_node(ledger->tree, entry->key.name);

	entry->older = node->unsaved_use;
	node->unsaved_use = entry - ledger->entries.items + 1;
}

struct usage *ledger_usage(struct ledger *ledger, struct profile_use key)
{
	uint32_t next = tree_node(ledger->tree, key.name)->unsaved_use;

	for (int step = 0; next && step < LONGEST_SEARCH; step++) {
		struct ledger_entry *entry = &ledger->entries.items[next - 1];

		if (entry->key.process == key.process && entry->key.error == key.error)
			return &entry->usage;
		next = entry->older;
	}
	if (ledger->entries.count == MOST_ENTRIES)
		ledger_save(ledger);

	struct ledger_entry *entry = array_push(&ledger->entries, {.key = key});

	link_entry(ledger, entry);
	return &entry->usage;
}

void ledger_move(struct ledger *ledger, uint32_t from, uint32_t to)
{
	struct tree_node *old = tree_node(ledger->tree, from);
	uint32_t next = old->unsaved_use;

	old->unsaved_use = 0;
	while (next) {
		struct ledger_entry *entry = &ledger->entries.items[next - 1];

		next = entry->older;
		entry->key.name = entry->key.error ? from : to;
		link_entry(ledger, entry);
	}
	next = old->brought_uses;
	if (old->has_saved_uses) {
		array_push(&ledger->moves, {from, to, next});
		next = ledger->moves.count;
	}
	old->has_saved_uses = false;
	old->brought_uses = 0;
	for (struct tree_node *new = tree_node(ledger->tree, to); next;) {
		struct ledger_move *move = &ledger->moves.items[next - 1];

		next = move->next;
		move->to = to;
		move->next = new->brought_uses;
		new->brought_uses = move - ledger->moves.items + 1;
	}
}

/* All rows step aside to ids below 0 first, since two files may have swapped names. */
static void save_moves(struct ledger *ledger)
{
	array_each (move, &ledger->moves)
		if (move->from != move->to)
			profile_move_uses(ledger->writer, move->from, -(int64_t)move->from);
	array_each (move, &ledger->moves) {
		if (move->from != move->to)
			profile_move_uses(ledger->writer, -(int64_t)move->from, move->to);
		tree_node(ledger->tree, move->to)->has_saved_uses = true;
		tree_node(ledger->tree, move->to)->brought_uses = 0;
	}
	ledger->moves.count = 0;
}

void ledger_save(struct ledger *ledger)
{
	tree_save(ledger->tree, ledger->writer);
	save_moves(ledger);
	array_each (entry, &ledger->entries) {
		struct tree_node *node = tree_node(ledger->tree, entry->key.name);

		node->unsaved_use = 0;
		node->has_saved_uses |= !entry->key.error;
		profile_add_use(ledger->writer, &entry->key, &entry->usage);
		if (ledger->notice)
			ledger->notice(entry, ledger->context);
	}
	ledger->entries.count = 0;
}

void ledger_free(struct ledger *ledger)
{
	array_free(&ledger->entries);
	array_free(&ledger->moves);
}
