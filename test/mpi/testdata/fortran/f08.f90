! The module mpi_f08, but for its array sections.
subroutine test_f08()
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use checks
  implicit none
  type(MPI_Status) :: status, other
  type(MPI_Request) :: request
  type(MPI_Comm) :: dup
  type(MPI_Session) :: session
  type(MPI_Info) :: info
  type(MPI_Datatype) :: huge_type
  type(c_ptr) :: place
  class(*), allocatable :: anything
  character(40) :: name
  integer(MPI_COUNT_KIND) :: big
  integer :: n, e, old(MPI_STATUS_SIZE)
  logical :: flag, true, false

  call MPI_Comm_idup(MPI_COMM_WORLD, dup, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(request == MPI_REQUEST_NULL .and. all([dup, dup] /= MPI_COMM_WORLD), 'comparing handles')
  allocate (anything, source=dup)
  select type (anything)
  type is (integer); call check(.false., 'a handle as CLASS(*)')
  end select

  name = 'from '//achar(48 + rank)
  call MPI_Sendrecv_replace(name, 40_MPI_COUNT_KIND, MPI_CHARACTER, next, 1, previous, 1, comm=dup, status=status)
  call MPI_Get_count(status, MPI_CHARACTER, big)
  call check(name == 'from '//achar(48 + previous) .and. status%MPI_SOURCE == previous .and. big == 40, 'a large count')
  call MPI_Type_contiguous(2_8**33, MPI_BYTE, huge_type)
  call MPI_Type_size(huge_type, big)
  call MPI_Type_size(huge_type, n)
  call check(big == 2_8**33 .and. n == MPI_UNDEFINED, 'a large size')
  call MPI_Type_free(huge_type)
  call MPI_Status_f082f(status, old)
  call MPI_Status_f2f08(old, other)
  call check(old(MPI_TAG) == 1 .and. other%MPI_SOURCE == previous, 'converting a status')
  call MPI_Sizeof(1.0_c_double, n)
  call check(n == 8 .and. MPI_SUBARRAYS_SUPPORTED, 'MPI_Sizeof')

  n = 1
  call PMPI_Allreduce(MPI_IN_PLACE, n, 1, MPI_INTEGER, MPI_SUM, dup, e)
  call check(n == ranks .and. e == MPI_SUCCESS, 'PMPI_Allreduce')
  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
  call MPI_Bsend(name, 40, MPI_CHARACTER, rank, 0, dup)
  call MPI_Recv(name, 40, MPI_CHARACTER, rank, 0, dup, MPI_STATUS_IGNORE)
  call MPI_Buffer_detach(place, n)
  call check(c_associated(place, c_loc(MPI_BUFFER_AUTOMATIC)), 'MPI_BUFFER_AUTOMATIC')
  call MPI_Comm_free(dup)

  call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, session)
  n = 0
  call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, n, name)
  e = n
  call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, n, name)
  call check(name(:6) == 'mpi://' .and. len_trim(name) == n .and. n == e, 'the name of a process set')
  call MPI_Session_finalize(session)

  call MPI_Abi_get_fortran_booleans(4, true, false, flag)
  call check(flag .and. transfer(true, 0) == transfer(.true., 0) .and. .not. false, 'the booleans')
  call MPI_Abi_get_fortran_info(info)
  call MPI_Info_get(info, 'mpi_double_precision_size', 40, name, flag)
  call check(flag .and. name == '8', 'the sizes')
  call MPI_Info_free(info)
end subroutine

subroutine test_spawn()
  use mpi_f08
  use checks
  implicit none
  character(1000) :: programs(2)
  character(8) :: argvs(2, 3), got
  type(MPI_Comm) :: children
  integer :: codes(2)

  call get_command_argument(0, programs(1))
  programs(2) = programs(1)
  argvs(1, :) = [character(8) :: 'child', ' one two', '']
  argvs(2, :) = [character(8) :: 'child', '', 'unread']
  if (rank /= 0) argvs = 'no end'
  call MPI_Comm_spawn_multiple(2, programs, argvs, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, children, codes)
  if (rank == 0) then
    call MPI_Recv(got, 8, MPI_CHARACTER, 0, 0, children, MPI_STATUS_IGNORE)
    call check(got == 'one two' .and. all(codes == MPI_SUCCESS), 'the first program''s argument')
    call MPI_Recv(got, 8, MPI_CHARACTER, 1, 0, children, MPI_STATUS_IGNORE)
    call check(got == '', 'the end of the second program''s arguments')
  end if
  call MPI_Comm_disconnect(children)
  argvs(:, 1) = [character(8) :: 'child', '']
  call MPI_Comm_spawn(programs(1), argvs(:, 1), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE)
  if (rank == 0) call MPI_Recv(got, 8, MPI_CHARACTER, 0, 0, children, MPI_STATUS_IGNORE)
  call MPI_Comm_disconnect(children)
end subroutine

subroutine be_child()
  use mpi_f08
  implicit none
  type(MPI_Comm) :: parent
  character(8) :: argument

  call get_command_argument(2, argument)
  call MPI_Comm_get_parent(parent)
  call MPI_Send(argument, 8, MPI_CHARACTER, 0, 0, parent)
  call MPI_Comm_disconnect(parent)
end subroutine

! Rank 1 dies while rank 0 waits on a copy of a section.
subroutine test_death()
  use mpi_f08
  use checks
  implicit none
  type(MPI_Request) :: request
  integer, asynchronous :: cells(8)
  integer :: e, class

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Barrier(MPI_COMM_WORLD, e)
  if (rank == 1) call kill(getpid(), 9)
  cells = 1
  call MPI_Irecv(cells(::2), 2, MPI_2INTEGER, 1, 0, MPI_COMM_WORLD, request, e)
  if (e == MPI_SUCCESS) call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  call MPI_Error_class(e, class)
  call check(class /= MPI_SUCCESS .and. all(cells == 1), 'a receive from a dead rank')
  print '(a)', 'survived'
  stop
end subroutine

subroutine log_and_abort()
  use mpi_f08
  implicit none
  open (10, file='log')
  write (10, '(a)') 'last words'
  call MPI_Abort(MPI_COMM_WORLD, 3)
end subroutine
