"""The quickest way to move a cart by 100 m, from rest to rest, in n steps of time.

It accelerates and brakes by at most 2 m/s², and keeps below 10 m/s. That takes 15 s.
"""

import symgd

result = symgd.minimize(
    "h = T/n; T",
    start={"x": 0, "v": 1, "a": 0, "T": 10},
    fixed={"n": 300},
    bounds={"v": (0, 10), "a": (-2, 2), "T": (0, None)},
    subject_to=[
        "x[i+1] - x[i] = h*(v[i] + v[i+1])/2 for i = 0..n-1",
        "v[i+1] - v[i] = h*a[i] for i = 0..n-1",
        "x[0] = 0",
        "v[0] = 0",
        "x[n] = 100",
        "v[n] = 0",
    ],
)
print(result)
