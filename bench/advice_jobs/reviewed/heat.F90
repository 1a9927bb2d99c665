! Heat conduction in a plate, with the loops in the order of the C program that it came from.
program heat
  implicit none
  integer, parameter :: n = 3072
  real(8), allocatable :: a(:, :), b(:, :)
  integer :: step
  allocate (a(n, n), b(n, n), source=0d0)
  a(n/2, :) = 100
  do step = 1, 6
    call diffuse(a, b)
    call diffuse(b, a)
  end do
  print *, sum(a)
contains
  subroutine diffuse(old, new)
    real(8), intent(in) :: old(n, n)
    real(8), intent(inout) :: new(n, n)
    integer :: i, j
#ifdef ORDERED
    do j = 2, n - 1
      do i = 2, n - 1
#else
    do i = 2, n - 1
      do j = 2, n - 1
#endif
        new(i, j) = 0.25d0*(old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1))
      end do
    end do
  end subroutine
end program
