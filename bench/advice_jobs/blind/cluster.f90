! A star cluster by direct summation, with an equal share of the stars for each rank.
program cluster
  use mpi_f08
  implicit none
  integer, parameter :: n = 4096
  real(8) :: x(n, 3), pull(3), d(3), weight
  real(8), allocatable :: v(:, :)
  integer :: rank, ranks, share, step, i, j, axis

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  share = n/ranks
  x = reshape([(sin(real(i, 8)**2), i=1, 3*n)], [n, 3])
  allocate (v(rank*share + 1:(rank + 1)*share, 3), source=0d0)
  do step = 1, 100
    do i = rank*share + 1, (rank + 1)*share
      pull = 0
      do j = 1, n
        d = x(j, :) - x(i, :)
        weight = 1/sqrt(sum(d*d) + 1d-3)
        pull = pull + d*weight**3
      end do
      v(i, :) = v(i, :) + 1d-3*pull/n
    end do
    x(rank*share + 1:(rank + 1)*share, :) = x(rank*share + 1:(rank + 1)*share, :) + 1d-3*v
    do axis = 1, 3
      call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE_PRECISION, x(:, axis), share, &
                         MPI_DOUBLE_PRECISION, MPI_COMM_WORLD)
    end do
  end do
  if (rank == 0) print *, x(1, :)
  call MPI_Finalize()
end program
