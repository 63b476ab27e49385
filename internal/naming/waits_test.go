package naming

import "testing"

func TestWaitsAreKnownByWholeWords(t *testing.T) {
	for want, names := range map[bool][]string{
		true: {
			"barrier", "dist.barrier", "wait", "waitForPeers", "sync", "grad_sync", "cudaDeviceSynchronize", "all_reduce", "ncclAllReduce",
			"c10d::allgather_", "gloo:broadcast", "MPI_Bcast", "MPIBarrier", "WAIT 3",
		},
		false: {"async_step", "SyncBatchNorm", "sync_batch_norm", "sync_step", "no_sync", "awaited", "waiter", "fsync", "small_reduce", "compile", "igloo", ""},
	} {
		for _, name := range names {
			if IsWait(name) != want {
				t.Errorf("%q gave %t", name, !want)
			}
		}
	}
}
