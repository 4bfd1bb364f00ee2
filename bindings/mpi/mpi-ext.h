/* Programs written for Open MPI look here for the MPIX_ functions and macros, which are in mpi.h. */
#include "mpi.h"
