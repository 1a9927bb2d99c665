! Usage: layers last|first. Says which index of the field the innermost loop runs over.
program layers
  implicit none
  integer, parameter :: n = 250
  real(8), allocatable :: field(:, :, :)
  character(8) :: inner
  integer :: step, i, j

  call get_command_argument(1, inner)
  allocate (field(n, n, n), source=1d0)
  do step = 1, 10
    do i = 1, n
      do j = 1, n
        if (inner == 'last') then
          field(i, j, :) = 0.5d0 * field(i, j, :) + step
        else
          field(:, j, i) = 0.5d0 * field(:, j, i) + step
        end if
      end do
    end do
  end do
  print *, sum(field)
end program
