#pragma once

// ScaLAPACK installs no header.

extern "C" {
void Cblacs_pinfo(int* rank, int* ranks);
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* order, int rows, int cols);
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
void Cblacs_gridexit(int context);
void Cblacs_exit(int keep_mpi);
using Pdgemm = void(const char*, const char*, const int*, const int*, const int*, const double*,
                    const double*, const int*, const int*, const int*, const double*, const int*, const int*,
                    const int*, const double*, double*, const int*, const int*, const int*);
Pdgemm pdgemm_;
}
