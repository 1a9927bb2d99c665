/* Prints a line for each OpenMP thread: its process, and the CPUs that it may run on. */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
#pragma omp parallel
#pragma omp critical
	{
		cpu_set_t allowed;

		sched_getaffinity(0, sizeof(allowed), &allowed);
		printf("thread of %d on", getpid());
		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &allowed))
				printf(" %d", cpu);
		putchar('\n');
	}
	return 0;
}
