"""A Dask cluster whose traffic Sennit carries."""

import dask.array as da
from distributed import Client, LocalCluster

if __name__ == "__main__":
    with LocalCluster(protocol="sennit", n_workers=2, dashboard_address=None) as cluster, Client(cluster):
        x = da.ones((4000, 4000), chunks=1000)
        print(((x + x.T) / 2).mean().compute())
