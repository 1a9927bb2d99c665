# Ranks in separate Landlock domains cannot read each other's memory, so single-copy MPI is turned off.
export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma
export UCX_POSIX_USE_PROC_LINK=n UCX_TLS=${UCX_TLS:-^cma} FI_SHM_DISABLE_CMA=1
export MPIR_CVAR_CH4_CMA_ENABLE=0 MV2_SMP_USE_CMA=0 I_MPI_SHM_CMA=0 PSM2_KASSIST_MODE=none
export MPICH_SMP_SINGLE_COPY_MODE=${MPICH_SMP_SINGLE_COPY_MODE:-NONE}
