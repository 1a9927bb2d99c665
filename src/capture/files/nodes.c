#include "capture/files/nodes.h"

#include <string.h>

#define NODES_PER_PAGE 32
#define ALLOCATION_OVERHEAD 16

struct node_page {
	TAILQ_ENTRY(node_page) by_use;
	uint32_t number, count;
	struct tree_node nodes[NODES_PER_PAGE];
};

/* On the disk a page is its nodes and then their texts, which never change. */
struct page_place {
	struct node_page *page; /* NULL while it is only on the disk */
	uint64_t offset : 40, size : 24;
};

void nodes_init(struct nodes *nodes)
{
	*nodes = (struct nodes){.max_bytes = SIZE_MAX};
	TAILQ_INIT(&nodes->by_use);
}

static size_t text_bytes(const struct node_page *page)
{
	size_t bytes = 0;

	for (size_t i = 0; i < page->count; i++)
		bytes += strlen(page->nodes[i].row.text) + 1;
	return bytes;
}

static size_t page_bytes(size_t texts)
{
	return sizeof(struct node_page) + NODES_PER_PAGE * ALLOCATION_OVERHEAD + texts;
}

static void free_page(struct node_page *page)
{
	for (size_t i = 0; page && i < page->count; i++)
		free(page->nodes[i].row.text);
	free(page);
}

static void evict(struct nodes *nodes, struct node_page *page)
{
	struct page_place *place = &nodes->places.items[page->number];
	size_t texts = text_bytes(page), size = sizeof(page->nodes) + texts;
	AUTO_FREE char *bytes = alloc_resize(NULL, size, 1);
	char *end = mempcpy(bytes, page->nodes, sizeof(page->nodes));

	for (size_t i = 0; i < page->count; i++)
		end = stpcpy(end, page->nodes[i].row.text) + 1;
	if (!place->size) {
		*place = (struct page_place){page, nodes->disk_bytes, size};
		nodes->disk_bytes += size;
	}
	if (!scratch_write(&nodes->disk, bytes, size, place->offset))
		return;
	TAILQ_REMOVE(&nodes->by_use, page, by_use);
	nodes->pages_in_memory--;
	nodes->bytes_in_memory -= page_bytes(texts);
	free_page(TAKE(place->page));
}

void nodes_limit(struct nodes *nodes, size_t bytes)
{
	nodes->max_bytes = bytes;
	while (nodes->bytes_in_memory > bytes && nodes->pages_in_memory > NODES_KEPT + 2 &&
	       !nodes->disk.has_failed) {
		struct node_page *oldest = TAILQ_FIRST(&nodes->by_use);

		evict(nodes, oldest->count == NODES_PER_PAGE ? oldest : TAILQ_NEXT(oldest, by_use));
	}
}

static void admit(struct nodes *nodes, struct node_page *page)
{
	nodes->places.items[page->number].page = page;
	TAILQ_INSERT_TAIL(&nodes->by_use, page, by_use);
	nodes->pages_in_memory++;
	nodes->bytes_in_memory += page_bytes(text_bytes(page));
	nodes_limit(nodes, nodes->max_bytes);
}

static struct node_page *new_page(uint32_t number, uint32_t count)
{
	struct node_page *page = alloc_resize(NULL, 1, sizeof(*page));

	page->number = number;
	page->count = count;
	return page;
}

static void load(struct nodes *nodes, uint32_t number)
{
	const struct page_place *place = &nodes->places.items[number];
	struct node_page *page = new_page(number, NODES_PER_PAGE);
	AUTO_FREE char *bytes = alloc_resize(NULL, place->size, 1);
	const char *text = bytes + sizeof(page->nodes);

	scratch_read(&nodes->disk, bytes, place->size, place->offset);
	memcpy(page->nodes, bytes, sizeof(page->nodes));
	for (size_t i = 0; i < page->count; i++, text += strlen(text) + 1)
		page->nodes[i].row.text = alloc_string(text);
	admit(nodes, page);
}

static struct node_page *use_page(struct nodes *nodes, uint32_t number)
{
	struct node_page *page = nodes->places.items[number].page;

	if (!page) {
		load(nodes, number);
	} else if (TAILQ_NEXT(page, by_use)) {
		TAILQ_REMOVE(&nodes->by_use, page, by_use);
		TAILQ_INSERT_TAIL(&nodes->by_use, page, by_use);
	}
	return nodes->places.items[number].page;
}

struct tree_node *nodes_get(struct nodes *nodes, uint32_t id)
{
	return &use_page(nodes, (id - 1) / NODES_PER_PAGE)->nodes[(id - 1) % NODES_PER_PAGE];
}

uint32_t nodes_add(struct nodes *nodes, struct tree_node node)
{
	uint32_t number = nodes->count / NODES_PER_PAGE;

	if (number == nodes->places.count) {
		array_push(&nodes->places, {0});
		admit(nodes, new_page(number, 0));
	}

	struct node_page *page = use_page(nodes, number);

	page->nodes[page->count++] = node;
	nodes->bytes_in_memory += strlen(node.row.text) + 1;
	return ++nodes->count;
}

void nodes_free(struct nodes *nodes)
{
	array_each (place, &nodes->places)
		free_page(place->page);
	array_free(&nodes->places);
	scratch_close(&nodes->disk);
}
