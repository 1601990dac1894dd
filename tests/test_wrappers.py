"""Other libraries' arrays: a mask is honoured or refused, and what is no array is named."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastpool as fp

DATA, HOLES = np.float64([[1, -9999], [3, 5]]), np.array([[False, True], [False, False]])


def netcdf_variable(folder, holes=HOLES):
    file = pytest.importorskip("netCDF4").Dataset(folder / "raster.nc", "w")
    file.createDimension("side", 2)
    variable = file.createVariable("height", "f8", ("side", "side"), fill_value=-9999)
    variable[:] = np.ma.MaskedArray(abs(DATA), holes)
    return variable


def ccd_data(folder):
    return pytest.importorskip("astropy.nddata").CCDData(DATA, unit="adu", mask=HOLES)


def astropy_masked(folder):
    return pytest.importorskip("astropy.utils.masked").Masked(DATA, mask=HOLES)


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.parametrize("make", [netcdf_variable, ccd_data, astropy_masked])
def test_any_mask_is_honoured_or_refused(make, tmp_path):
    x = make(tmp_path)
    assert fp.avg_pool(x, 2).tolist() == [[3]]
    assert fp.avg_pool([x, x], (2, 2)).tolist() == [[[3]], [[3]]]
    assert fp.avg_pool(x, 1).tolist() == [[1, None], [3, 5]]
    assert fp.block_reduce(x, 2, np.mean).tolist() == [[3]]
    assert fp.block_reduce(x, 2, np.ptp).tolist() == [[4]]
    with pytest.raises(TypeError, match="x is a masked array"):
        fp.grad.avg_pool([[1.0]], x, 2)


def test_a_netcdf_variable_without_holes_goes_where_masks_do_not(tmp_path):
    x = netcdf_variable(tmp_path, holes=False)
    assert fp.grad.avg_pool([[4.0]], x, 2).tolist() == [[1, 1], [1, 1]]


def test_masked_constants_in_a_list():
    assert fp.avg_pool([[1, np.ma.masked], [3, 5]], 2).tolist() == [[3]]


@pytest.mark.parametrize("func", [np.sum, np.median])
def test_what_is_no_array_is_refused_by_its_name(func):
    table = pytest.importorskip("astropy.nddata").NDData(DATA, mask=HOLES)
    for x in sparse.csr_array(DATA), table, None, "text", {1: 2}, iter([1, 2]):
        with pytest.raises(TypeError, match=f"image must be an array, not {type(x).__name__}"):
            fp.block_reduce(x, 2, func)


def test_an_array_that_offers_only_dlpack():
    class Foreign:
        __dlpack__, __dlpack_device__ = DATA.__dlpack__, DATA.__dlpack_device__

    assert fp.max_pool(Foreign(), 2).tolist() == [[5]]


@pytest.mark.exhaustive
def test_bfloat16_tensors():
    torch = pytest.importorskip("torch")
    x = torch.arange(24.0).reshape(4, 6).bfloat16().requires_grad_().T
    got = fp.max_pool(x, 2)
    assert got.dtype.name == "bfloat16"
    assert_array_equal(got.astype("f4"), x.detach().float().numpy()[1::2, 1::2])


def in_zarr(folder):
    return pytest.importorskip("zarr").array(DATA, chunks=(1, 2))


def in_hdf5(folder):
    return (
        pytest.importorskip("h5py").File(folder / "raster.h5", "w").create_dataset("x", data=DATA)
    )


@pytest.mark.parametrize("make", [in_zarr, in_hdf5])
def test_arguments_are_checked_before_a_stored_array_is_read(make, tmp_path, monkeypatch):
    x = make(tmp_path)
    assert fp.max_pool(x, 2).tolist() == fp.block_reduce(x, 2, np.max).tolist() == [[5]]
    assert fp.block_reduce(x, 2, np.median).tolist() == [[2]]
    assert fp.sample(x, [1, 0.5]) == fp.resize(x, 1, axis=1)[1] == 4
    for reader in "__array__", "__getitem__":
        monkeypatch.setattr(type(x), reader, lambda *_, **__: pytest.fail("it was read"))
    for call, message in [
        (lambda: fp.max_pool(x, 0), "size must be at least 1"),
        (lambda: fp.max_pool(x, 3), "does not fit"),
        (lambda: fp.max_pool(x, 2, out=np.empty(3)), "out has shape"),
        (lambda: fp.resize(x, 0), "size must be at least 1"),
        (lambda: fp.warp_affine(x, np.eye(2, 3), out=np.empty(3)), "out has shape"),
        (lambda: fp.block_reduce(x, (2, 2, 2), np.median), "has 3 entries"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
