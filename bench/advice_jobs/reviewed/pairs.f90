! The Coulomb energy of point charges. Ranks take blocks of rows, or alternate rows with an argument.
program pairs
  use mpi
  implicit none
  integer, parameter :: n = 12000
  real(8) :: r(3, n), energy
  integer :: rank, ranks, error, step, i, j, owner
  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  do step = 1, 10
    call random_number(r)
    call mpi_bcast(r, 3*n, mpi_double_precision, 0, mpi_comm_world, error)
    energy = 0
    do i = 1, n
      owner = merge(mod(i, ranks), (i - 1)*ranks/n, command_argument_count() > 0)
      if (owner /= rank) cycle
      do j = i + 1, n
        energy = energy + 1/sqrt(sum((r(:, i) - r(:, j))**2))
      end do
    end do
    call mpi_allreduce(mpi_in_place, energy, 1, mpi_double_precision, mpi_sum, mpi_comm_world, error)
  end do
  if (rank == 0) print *, energy
  call mpi_finalize(error)
end program
