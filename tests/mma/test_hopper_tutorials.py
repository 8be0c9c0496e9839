"""NVIDIA's two Hopper tutorials, unchanged. Each launches its GEMM 101 times and checks no result."""

import pytest

from shmoo.check import check_program
from support.cutlass import cutlass_flags, tutorial

RESULT_CHECK = r"""
#define main tutorial_main
#include TUTORIAL
#undef main

int main(int, char** argv) {
  const int m = 256, n = 128, k = 256;
  const bool k_major = argv[1][0] == 'T';
  thrust::host_vector<half_t> a(m * k), b(n * k);
  for (auto& value : a) value = half_t(rand() % 5 - 2);
  for (auto& value : b) value = half_t(rand() % 5 - 2);
  thrust::device_vector<half_t> device_a = a, device_b = b, device_c = thrust::host_vector<half_t>(m * n);
  gemm(argv[1][0], argv[1][1], m, n, k, half_t(1), device_a.data().get(), k_major ? k : m,
       device_b.data().get(), k_major ? k : n, half_t(0), device_c.data().get(), m);
  const thrust::host_vector<half_t> c = device_c;
  int wrong = 0;
  for (int i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int j = 0; j < k; ++j) {
      sum += k_major ? a[i % m * k + j] * b[i / m * k + j] : a[j * m + i % m] * b[j * n + i / m];
    }
    wrong += sum != float(c[i]);
  }
  printf("%d wrong\n", wrong);
}
"""


def check_tutorial(name, *sizes):
    source = tutorial("hopper", name)
    result = check_program([source], arch="sm_90a", flags=cutlass_flags(), args=sizes, timeout=3000)
    assert (result.returncode, result.launches) == (0, 101)
    assert "CUTE_GEMM" in result.stdout
    assert {finding.locations[0].file for finding in result.findings} == {str(source)}
    return {(finding.kind, finding.severity) for finding in result.findings}


def test_the_cp_async_tutorial_lacks_a_proxy_fence_and_a_barrier():
    findings = check_tutorial("wgmma_sm90.cu", "128", "128", "128")
    assert findings == {("missing-proxy-fence", "error"), ("read-before-wait", "error")}


def test_the_tma_tutorial_only_exits_with_loads_in_flight():
    assert check_tutorial("wgmma_tma_sm90.cu", "256", "128", "64") == {("exit-in-flight", "warning")}


@pytest.mark.slow
@pytest.mark.parametrize("transposes", ["NT", "TN"])
def test_the_tma_tutorial_computes_the_product(tmp_path, transposes):
    source = tmp_path.parent / "checked_tutorial.cu"
    source.write_text(RESULT_CHECK.replace("TUTORIAL", f'"{tutorial("hopper", "wgmma_tma_sm90.cu")}"'))
    result = check_program([source], arch="sm_90a", flags=cutlass_flags(), args=[transposes], timeout=3000)
    assert (result.outcome, result.stdout) == ("pass", "0 wrong\n")
