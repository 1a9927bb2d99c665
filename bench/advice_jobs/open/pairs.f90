! Usage: pairs blocks|cyclic. Shares out the rows of a triangular loop over pairs of particles.
program pairs
  use mpi
  implicit none
  integer, parameter :: n = 12000
  real(8) :: x(n), force(n), energy
  character(8) :: mode
  integer :: rank, ranks, error, step, i, owner

  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  call get_command_argument(1, mode)
  x = [(i, i = 1, n)]
  force = 0
  do step = 1, 45
    do i = 1, n
      owner = merge((i - 1) * ranks / n, mod(i, ranks), mode == 'blocks')
      if (owner == rank) force(:i - 1) = force(:i - 1) + 1 / (x(i) - x(:i - 1))
    end do
    call mpi_allreduce(sum(force), energy, 1, mpi_real8, mpi_sum, mpi_comm_world, error)
  end do
  print *, energy
  call mpi_finalize(error)
end program
