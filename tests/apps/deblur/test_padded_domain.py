import numpy as np
import pytest
import scipy.linalg
from skimage import data

from skipflow.apps.deblur import padded_domain
from skipflow.apps.deblur.deconvolution import compute_highpass_power, compute_transfer_function
from skipflow.apps.deblur.shake import sample_shake_kernel, simulate_exposure
from skipflow.apps.deblur.toeplitz import solve_toeplitz


@pytest.mark.parametrize("size", [1, 2, 7, 40])
def test_toeplitz_solutions_equal_scipy(size):
    rng = np.random.default_rng(size)
    columns = np.fft.ifft(rng.uniform(0.01, 1, (100, 3)), axis=0)[:size]  # positive definite
    targets = rng.normal(size=(size, 3, 2)) @ [1, 1j]
    expected = [*map(scipy.linalg.solve_toeplitz, columns.T, targets.T, strict=True)]
    np.testing.assert_allclose(solve_toeplitz(columns, targets).T, expected)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("axis", [0, 1])
def test_solved_strip_has_no_gradient(seed, axis):
    rng = np.random.default_rng(seed)
    kernel = sample_shake_kernel(rng)
    _, blurred = simulate_exposure(data.camera()[100:230, 150:300] / 255, kernel, 0.01, rng)
    domain = padded_domain.PaddedDomain(blurred.shape, kernel)
    regulariser = 0.01 * compute_highpass_power(domain.shape)
    cost = regulariser / (abs(compute_transfer_function(kernel, domain.shape)) ** 2 + regulariser)

    def compute_strip_gradient(grid):
        gradient = np.fft.irfft2(np.fft.rfft2(grid) * cost)
        return np.linalg.norm(np.delete(gradient, domain.image[axis], axis))

    grid = domain.extend_image(blurred)
    initial_gradient = compute_strip_gradient(grid)
    domain._solve_border(grid, cost, strip_count=axis + 1, max_frequency=0.5)
    assert compute_strip_gradient(grid) < 1e-3 * initial_gradient
    np.testing.assert_array_equal(grid[domain.image], blurred)
