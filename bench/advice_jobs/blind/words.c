/* Counts the distinct 13-mers of each contig, in a new table or in one that is reused. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	WORDS = 1 << 26,
	LENGTH = 4000,
	CONTIGS = 150
};

static int distinct(unsigned char *seen, unsigned seed)
{
	unsigned words[LENGTH], word = 0;
	int count = 0;

	for (int i = 0; i < LENGTH; i++) {
		word = (word * 4 + rand_r(&seed) % 4) % WORDS;
		words[i] = word;
		count += !seen[word];
		seen[word] = 1;
	}
	for (int i = 0; i < LENGTH; i++)
		seen[words[i]] = 0;
	return count;
}

int main(int argc, char **argv)
{
	int reuse = argc > 1 && !strcmp(argv[1], "reuse");
	unsigned char *seen = NULL;

	for (unsigned contig = 0; contig < CONTIGS; contig++) {
		if (!seen || !reuse) {
			free(seen);
			seen = calloc(WORDS, 1);
		}
		if (!seen)
			return 1;
		printf("%d\n", distinct(seen, contig));
	}
	free(seen);
	return 0;
}
