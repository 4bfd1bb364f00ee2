! Sections that a datatype describes. Fortran's own assignment gives what is expected.
subroutine test_sections()
  use mpi_f08
  use checks
  implicit none
  type :: particle
    integer :: id
    double precision :: mass
  end type
  integer, asynchronous :: from(6, 5, 4), to(7, 6, 5)
  integer :: expected(7, 6, 5), flat(24), i, n
  type(particle), target :: particles(3)
  double precision, pointer :: masses(:)
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(MPI_Win) :: win
  type(MPI_File) :: file

  from = reshape([(i, i=1, size(from))], shape(from))
  do n = 0, 24 ! every count, so that it ends within each dimension
    to = 0
    call MPI_Irecv(to(7:1:-2, 2:6:2, 2:3), 24, MPI_INTEGER, previous, n, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(from(2:4, 1:5:4, 4:1:-1), n, MPI_INTEGER, next, n, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    flat = reshape(from(2:4, 1:5:4, 4:1:-1), [24])
    flat(n + 1:) = 0
    expected = 0
    expected(7:1:-2, 2:6:2, 2:3) = reshape(flat, [4, 3, 2])
    call check(all(to == expected), 'a section of three dimensions')
  end do

  call MPI_Sendrecv(from(:, ::2, 1), 9, MPI_2INTEGER, next, 0, to(1, :, :), 120, MPI_BYTE, previous, 0, MPI_COMM_WORLD, status)
  call MPI_Get_count(status, MPI_INTEGER, n)
  call check(n == 18 .and. all(to(1, :, :3) == from(:, ::2, 1)), 'datatypes larger and smaller than an element')

  particles = [(particle(i, rank + i), i=1, 3)]
  masses => particles%mass
  call MPI_Bcast(masses, 3, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD)
  call check(all(nint(particles%mass) == particles%id), 'a component of each element')

  flat = 0
  call MPI_Win_create(flat, 96_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
  call MPI_Win_fence(0, win)
  call MPI_Accumulate(from(3, :, :), 7, MPI_INTEGER, next, 0_8, 7, MPI_INTEGER, MPI_SUM, win)
  call MPI_Win_fence(0, win)
  call MPI_Get(to(:, 1, 1), 7, MPI_INTEGER, next, 0_8, 7, MPI_INTEGER, win)
  call MPI_Get(to(2, :, 2), 6, MPI_INTEGER, next, 0_8, 6, MPI_INTEGER, win)
  call MPI_Win_fence(0, win)
  call MPI_Win_free(win)
  call check(all(to(:, 1, 1) == [(3 + 6*i, i=0, 6)]) .and. all(to(2, :, 2) == to(:6, 1, 1)), 'sections and a window')

  call MPI_File_open(MPI_COMM_WORLD, 'sections.data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                     MPI_INFO_NULL, file)
  call MPI_File_write_at_all_begin(file, 20_8*rank, from(2, :, 2), 5, MPI_INTEGER)
  call MPI_File_write_at_all_end(file, from(2, :, 2), status)
  call MPI_File_read_at(file, 20_8*rank, to(4, 4, 5:1:-1), 5, MPI_INTEGER, status)
  call MPI_File_close(file)
  call check(all(to(4, 4, 5:1:-1) == from(2, :, 2)), 'sections and a file')
end subroutine

! Sections that the library gets a copy of.
subroutine test_copies()
  use mpi_f08
  use checks
  implicit none
  integer, asynchronous :: in(2, ranks), out(3, ranks), cells(8), other(8)
  integer :: i, round, position
  type(MPI_Request) :: requests(3)
  type(MPI_Datatype) :: odd, even
  logical :: done

  in = reshape([(100*rank + i, i=1, 2*ranks)], shape(in))
  out = -1
  call MPI_Alltoall(in(2, :), 1, MPI_INTEGER, out(2, :), 1, MPI_INTEGER, MPI_COMM_WORLD)
  call check(all(out(2, :) == [(100*i + 2*rank + 2, i=0, ranks - 1)]) .and. all(out(::2, :) == -1), 'MPI_Alltoall')
  call MPI_Iallgather(in(1, 1), 1, MPI_INTEGER, out(3, ranks:1:-1), 1, MPI_INTEGER, MPI_COMM_WORLD, requests(1))
  done = .false.
  do while (.not. done)
    call MPI_Request_get_status(requests(1), done, MPI_STATUS_IGNORE)
  end do
  call check(all(out(3, :) == [(100*i + 1, i=ranks - 1, 0, -1)]), 'MPI_Iallgather')
  out(3, :) = 0
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  call check(all(out(3, :) == 0), 'results that come only once')

  call MPI_Allreduce_init(MPI_IN_PLACE, cells(::2), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1))
  do round = 1, 3
    cells = round
    call MPI_Start(requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check(all(cells(::2) == round*ranks) .and. all(cells(2::2) == round), 'a persistent reduction')
  end do
  call MPI_Request_free(requests(1))

  ! Two receives share a section, and each has every other element of it.
  call MPI_Type_vector(2, 1, 2, MPI_INTEGER, odd)
  call MPI_Type_indexed(2, [1, 1], [1, 3], MPI_INTEGER, even)
  call MPI_Type_commit(odd)
  call MPI_Type_commit(even)
  cells = 0
  other = [(i, i=1, 8)]
  call MPI_Irecv(cells(::2), 1, odd, previous, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Irecv(cells(::2), 1, even, previous, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Isend(other(8:1:-2), 1, odd, next, 0, MPI_COMM_WORLD, requests(3))
  call MPI_Send([20, 40], 2, MPI_INTEGER, next, 0, MPI_COMM_WORLD)
  call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE)
  call check(all(cells == [8, 0, 20, 0, 4, 0, 40, 0]), 'datatypes that span gaps')
  call MPI_Type_free(odd)
  call MPI_Type_free(even)

  position = 0
  call MPI_Pack(other(::3), 3, MPI_INTEGER, cells(2::2), 16, position, MPI_COMM_WORLD)
  call check(all(cells == [8, 1, 20, 4, 4, 7, 40, 0]), 'MPI_Pack')

  !$omp parallel do num_threads(4)
  do i = 1, 400
    call exchange_copies(i)
  end do
end subroutine

! Threads that do this at once get each other's handles again.
subroutine exchange_copies(tag)
  use mpi_f08
  use checks
  implicit none
  integer, intent(in) :: tag
  integer, asynchronous :: from(4), to(4)
  type(MPI_Request) :: requests(2)
  integer :: index

  from = [tag, 0, -tag, 0]
  to = 0
  call MPI_Irecv(to(2::2), 1, MPI_2INTEGER, 0, tag, MPI_COMM_SELF, requests(1))
  call MPI_Isend(from(::2), 1, MPI_2INTEGER, 0, tag, MPI_COMM_SELF, requests(2))
  call MPI_Waitany(2, requests, index, MPI_STATUS_IGNORE)
  call MPI_Wait(requests(3 - index), MPI_STATUS_IGNORE)
  call check(all(to == [0, tag, 0, -tag]), 'copies in several threads')
end subroutine

! Each receive has one component of the same elements.
subroutine test_components()
  use mpi_f08
  use checks
  implicit none
  type :: pair
    integer :: left, right
  end type
  type(pair), asynchronous :: pairs(4)
  type(MPI_Datatype) :: halves(2)
  type(MPI_Request) :: requests(2)
  integer :: i

  pairs = pair(0, 0)
  do i = 1, 2
    call MPI_Type_indexed(2, [1, 1], [i - 1, i + 1], MPI_INTEGER, halves(i))
    call MPI_Type_commit(halves(i))
    call MPI_Irecv(pairs(::2), 1, halves(i), 0, i, MPI_COMM_SELF, requests(i))
    call MPI_Type_free(halves(i))
  end do
  call MPI_Send([1, 2], 2, MPI_INTEGER, 0, 1, MPI_COMM_SELF)
  call MPI_Send([3, 4], 2, MPI_INTEGER, 0, 2, MPI_COMM_SELF)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  call check(all(pairs%left == [1, 0, 2, 0]) .and. all(pairs%right == [3, 0, 4, 0]), 'two receives into the same elements')
end subroutine

! A partition is two columns on one side, and on the other, half of a column that is read backwards.
subroutine test_partitions()
  use mpi_f08
  use checks
  implicit none
  integer, asynchronous :: from(3, 8), to(16, 2)
  type(MPI_Request) :: requests(2)
  integer :: i, round

  call MPI_Psend_init(from(::2, :), 4, 4_8, MPI_INTEGER, next, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1))
  call MPI_Precv_init(to(16:1:-2, 2:1:-1), 4, 4_8, MPI_INTEGER, previous, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(2))
  do round = 1, 2
    to = 0
    call MPI_Startall(2, requests)
    from = reshape([(round*i, i=1, size(from))], shape(from))
    call MPI_Pready_range(0, 3, requests(1))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check(all([to(16:1:-2, 2:1:-1)] == [from(::2, :)]) .and. all(to(::2, :) == 0), 'a partitioned message')
  end do
  call MPI_Request_free(requests(1))
  call MPI_Request_free(requests(2))
end subroutine

subroutine test_refusals()
  use mpi_f08
  use checks
  implicit none
  procedure(MPI_Comm_errhandler_function) :: count_error
  integer, asynchronous :: cells(8), grid(3, 3)
  type(MPI_Comm) :: comm
  type(MPI_Errhandler) :: handler
  type(MPI_Request) :: request
  type(MPI_Win) :: win
  integer :: e

  call MPI_Comm_dup(MPI_COMM_SELF, comm)
  call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
  call MPI_Irecv(cells(::2), 5, MPI_INTEGER, 0, 0, comm, request, e)
  call refused(MPI_ERR_BUFFER, 'beyond the array section')
  call MPI_Irecv(cells(::2), -1, MPI_INTEGER, 0, 0, comm, request, e)
  call refused(MPI_ERR_COUNT, '')
  call MPI_Irecv(cells(::2), 1, MPI_DATATYPE_NULL, 0, 0, comm, request, e)
  call refused(MPI_ERR_TYPE, '')
  call MPI_Win_create(cells(::2), 16_8, 4, MPI_INFO_NULL, comm, win, e)
  call refused(MPI_ERR_BUFFER, 'contiguous memory')
  call MPI_Alltoallw(cells, [1], [0], [MPI_REAL], cells(2:), [1], [0], [MPI_REAL], MPI_COMM_NULL, e)
  call refused(MPI_ERR_COMM, '')
  call MPI_Precv_init(cells(::2), 3, 2_8, MPI_INTEGER, 0, 0, comm, MPI_INFO_NULL, request, e)
  call refused(MPI_ERR_BUFFER, 'beyond the array section')
  call MPI_Precv_init(grid(:2, :), 2, 3_8, MPI_INTEGER, 0, 0, comm, MPI_INFO_NULL, request, e)
  call refused(MPI_ERR_UNSUPPORTED_OPERATION, 'evenly spaced')

  call MPI_Win_create(cells, 32_8, 4, MPI_INFO_NULL, comm, win)
  call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
  call MPI_Put(cells(::2), 1, MPI_2INTEGER, 0, 0_8, 1, MPI_2INTEGER, win, e)
  call refused(MPI_ERR_UNSUPPORTED_OPERATION, 'span a gap')
  call MPI_Win_lock_all(0, win)
  call MPI_Fetch_and_op([1, 2], grid(1, :), MPI_2INTEGER, 0, 0_8, MPI_MAXLOC, win, e)
  call refused(MPI_ERR_UNSUPPORTED_OPERATION, 'span a gap')
  call MPI_Fetch_and_op([1, 2], grid(:2, :), MPI_2INTEGER, 0, 0_8, MPI_MAXLOC, win)
  call MPI_Win_unlock_all(win)
  call MPI_Win_free(win)

  call MPI_Irecv(cells(::2), 1, MPI_2INTEGER, 0, 0, comm, request)
  call MPI_Request_free(request, e)
  call refused(MPI_ERR_UNSUPPORTED_OPERATION, 'cannot be freed')
  call MPI_Send([3, 4], 1, MPI_2INTEGER, 0, 0, comm)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(all(cells(:3:2) == [3, 4]), 'a request that was not freed')

  call MPI_Comm_create_errhandler(count_error, handler)
  call MPI_Comm_set_errhandler(comm, handler)
  call MPI_Recv_init(cells(::2), 1, MPI_2INTEGER, 0, 0, comm, request)
  call MPI_Send([1, 2, 3, 4], 2, MPI_2INTEGER, 0, 0, comm)
  calls = 0
  call MPI_Start(request)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  call refused(MPI_ERR_TRUNCATE, '')
  call MPI_Request_free(request)
  call check(calls == 1, 'one call of the handler for one error')
  call MPI_Comm_free(comm)
contains
  subroutine refused(expected, phrase)
    integer, intent(in) :: expected
    character(*), intent(in) :: phrase
    character(MPI_MAX_ERROR_STRING) :: text
    integer :: class, length
    call MPI_Error_class(e, class)
    call MPI_Error_string(e, text, length)
    call check(class == expected .and. index(text, phrase) > 0, 'the error "'//phrase//'": '//trim(text))
  end subroutine
end subroutine

subroutine count_error(comm, code)
  use mpi_f08
  use checks
  implicit none
  type(MPI_Comm) :: comm
  integer :: code
  calls = calls + 1
end subroutine

subroutine overrun_section()
  use mpi_f08
  implicit none
  integer :: cells(8) = 0
  call MPI_Bcast(cells(::2), 8, MPI_INTEGER, 0, MPI_COMM_WORLD)
end subroutine
