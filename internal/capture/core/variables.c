#define _GNU_SOURCE
#include "variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// internal/job says what they mean. They are read here because a program may set them for itself,
// and no others are, because those may hold secrets.
static const char *const names[] = {
    "RANK",
    "LOCAL_RANK",
    "WORLD_SIZE",
    "LOCAL_WORLD_SIZE",
    "TORCHELASTIC_RUN_ID",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_MCA_ess_base_jobid",
    "PMIX_RANK",
    "PMIX_NAMESPACE",
    "PMI_RANK",
    "PMI_SIZE",
    "MPI_LOCALRANKID",
    "SLURM_JOB_ID",
    "SLURM_PROCID",
    "SLURM_LOCALID",
    "SLURM_NTASKS",
    "PBS_JOBID",
    "LSB_JOBID",
    "LSB_JOBINDEX",
};

void gs_copy_variables(struct gs_hello *hello) {
  char *next = hello->variables, *end = next + sizeof hello->variables;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *value = getenv(names[i]);
    if (value && strlen(names[i]) + strlen(value) + 2 <= (size_t)(end - next))
      next += snprintf(next, (size_t)(end - next), "%s=%s", names[i], value) + 1;
  }
}
