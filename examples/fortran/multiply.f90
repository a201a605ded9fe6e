! A plain ScaLAPACK program. Only its link line knows of gridgemm.
program multiply
  implicit none
  integer, parameter :: dp = kind(1d0), n = 600, tile = 64
  integer, external :: numroc, indxl2g
  integer :: rank, ranks, context, rows, i, j, row, info, wrong, descriptor(9)
  real(dp), allocatable :: a(:, :), b(:, :), c(:, :), expected(:, :)

  ! The ranks form one grid column, so each has whole rows.
  call blacs_pinfo(rank, ranks)
  call blacs_get(-1, 0, context)
  call blacs_gridinit(context, 'R', ranks, 1)
  rows = numroc(n, tile, rank, 0, ranks)
  call descinit(descriptor, n, n, tile, tile, 0, 0, context, max(1, rows), info)
  allocate (a(rows, n), b(rows, n), c(rows, n), expected(rows, n))

  ! A(i, l) = i and B(l, j) = l + j, so C(i, j) = i * (n * (n + 1) / 2 + n * j).
  do i = 1, rows
    row = indxl2g(i, tile, rank, 0, ranks)
    a(i, :) = row
    b(i, :) = [(row + j, j=1, n)]
    expected(i, :) = [(real(row, dp)*(n*(n + 1)/2 + n*j), j=1, n)]
  end do
  call pdgemm('N', 'N', n, n, n, 1d0, a, 1, 1, descriptor, b, 1, 1, descriptor, 0d0, c, 1, 1, descriptor)

  wrong = count(c /= expected)
  print '(a, i0, a, i0, a)', 'rank ', rank, ': ', wrong, ' wrong entries'
  call blacs_gridexit(context)
  call blacs_exit(0)
  if (wrong /= 0) error stop
end program
