# Written by tests/promises/record.py from release 581c8fc. Do not edit.
the default: {topk: 24xfe0e45a6, std: 24x2dde04ca, sort: 24x24fd9224, matmul: 24x6a8fbdf4}
the catalog: {attention: 24xb73eca7f, attention_decode: 24x38d3bd3c, conv2d: 24x3a4531cf, depthwise_conv2d: 24x8f71673f,
  max_pool2d: 24xe7137b5b, avg_pool2d: 24xb4f4a4a9, interpolate: 24xd1551531, memory_format: 24x7569eb6e,
  clone: 24x03a94993, copy: 24x468ff639, cast: 24xc7420243, cat: 24xfa1ace14, flip: 24x77ec363c, tiny_add: 6xb6f2b27d,
  tiny_scalar: 6x9695e0d7, tiny_view: 6xb6ddeb55, tiny_slice: 6xf0943a39, tiny_zeros: 6x36a8dfe2,
  tiny_item: 6x5cc0c200, tiny_module: 6x973b8d99, fft: 24x037a8738, rfft: 24xb16c5bef, rfft2: 24xaae1ddf3,
  index_select: 24xd7e866d5, index: 24xf6b3441b, gather: 24xd5e1bf66, scatter_add: 24xb330a44f, embedding: 24xeceada38,
  masked_select: 24x8c34d7ac, matmul: 24x6a8fbdf4, bmm: 24x2ba2394a, linear: 24x5ab1c5af, mv: 24x525d9e56,
  dot: 24x62c20ed8, solve: 24x1e240318, cholesky: 24xe6cfa1af, batch_norm: 24x274fa22f, group_norm: 24xcf7eec67,
  softmax: 24xe994ae7c, log_softmax: 24xcf3b4b5b, layer_norm: 24x2c68a479, np.sort: 24xce2a414b, np.argsort: 24x7ba340f6,
  np.unique: 24xf09d9300, np.sum: 24xb8913a5f, np.cumsum: 24x3a983cce, np.add: 24x6828b8ff, np.sin: 24xe2dea27e,
  np.where: 24x52c1db91, np.astype: 24x1cbae9f9, np.fft: 24x1d29d8ec, np.matmul: 24x2bc00f62, np.scalar: 9xda23ae4d,
  add: 24xbb5a58ae, mul: 24x481de72a, div: 24xaef621df, greater: 24x28c85330, where: 24x24d53a35,
  exp: 24xaecfb822, tanh: 24x0f088f8a, sigmoid: 24xd95a9eb1, gelu: 24x7fb89c3f, pow: 24x00e72e60,
  clamp: 24xc6086b78, uniform: 24x38ebcc26, normal: 24xb54116ef, exponential: 24x3f3a24b5, bernoulli: 24xe66a250e,
  dropout: 24xcaf1d1c0, sum: 24xc4251c39, mean: 24xeff39dda, std: 24x2dde04ca, amax: 24x6f68330d,
  argmax: 24x6bd585cf, norm: 24x175c566d, logsumexp: 24xb6dfeb57, cumsum: 24x661d1621, any: 24x897c1e0b,
  topk: 24xfe0e45a6, sort: 24x24fd9224, argsort: 24xf1402c00, median: 24xb0317ba1, unique: 24xde12ebf7,
  searchsorted: 24x4a6c8f66}
the catalog with seed 7: {attention: 4x6fc4665b, attention_decode: 4x1c9ffda6, conv2d: 4x86be0134,
  depthwise_conv2d: 4xc749d13f, max_pool2d: 4xc8211015, avg_pool2d: 4x814c50bc, interpolate: 4x3ec25d5f,
  memory_format: 4x3695d08e, clone: 4xdedee7ef, copy: 4xe8b46d11, cast: 4xc6d9a32f, cat: 4x51f237f9,
  flip: 4x82f7018b, tiny_add: 4xc5d3085c, tiny_scalar: 4xd5f8118f, tiny_view: 4x232d8c06, tiny_slice: 4xa8748e3a,
  tiny_zeros: 4xd7c77e83, tiny_item: 4xfb2727d2, tiny_module: 4x1e38d299, fft: 4x036233f2, rfft: 4xb15b0f56,
  rfft2: 4x87689491, index_select: 4xbce2487f, index: 4xecf2c534, gather: 4x61c20bda, scatter_add: 4x088c82ae,
  embedding: 4xbde266ce, masked_select: 4x42bee4f7, matmul: 4x03a482af, bmm: 4x32d73ad3, linear: 4x247d0805,
  mv: 4x8a93824c, dot: 4xdab8ffcf, solve: 4x9a16b9f5, cholesky: 4x07404dc7, batch_norm: 4xcafb7b69,
  group_norm: 4x121467c0, softmax: 4x89263e4d, log_softmax: 4x613b732c, layer_norm: 4xe8c3f893, np.sort: 4x9f6e5e73,
  np.argsort: 4xea996cc1, np.unique: 4x21f53859, np.sum: 4xf18b2b9a, np.cumsum: 4xe3ea2653, np.add: 4x48891307,
  np.sin: 4x550dfb69, np.where: 4xf7933fa3, np.astype: 4x1d17e83a, np.fft: 4xef6f141e, np.matmul: 4xfa6fedfa,
  np.scalar: 4x8bfe45db, add: 4x8200cffc, mul: 4x17a05f93, div: 4xc0e4cc3c, greater: 4xd3f5b31e, where: 4x55c7aee8,
  exp: 4x13e5ffe5, tanh: 4xb4a37ef2, sigmoid: 4xd34e7adf, gelu: 4x4be6f2f8, pow: 4x8c70cbe3, clamp: 4x1dbeec23,
  uniform: 4xab3ab4c9, normal: 4x02ca0ed4, exponential: 4x77fa9589, bernoulli: 4x284849f3, dropout: 4x26408a5c,
  sum: 4x6dd7f319, mean: 4xaeceeb37, std: 4x35c35a09, amax: 4x51c727a3, argmax: 4x370c99a9, norm: 4x15551d51,
  logsumexp: 4x5d2d7f5d, cumsum: 4x8fdc5e76, any: 4x99ec5c6f, topk: 4x877bc0bb, sort: 4x46b0b7ae,
  argsort: 4x5441aa04, median: 4x2aab9f12, unique: 4x37197501, searchsorted: 4xcf5830b9}
the ci collection: {sum: 3xa25a5b5c, sort: 3x2cfe05b1, add: 3xa4b376b5, gelu: 3x27a4cb0b, matmul: 3xc2bb13b7,
  index_select: 3x8a635207, layer_norm: 3x5429159a, conv2d: 3x67d9a63d, attention: 3x8049e4d6, rfft: 3x526914de,
  cast: 3x50a49d95, tiny_add: 3x70153a8c}
narrowed: {topk: 24xbc928858, std: 24xde90c524}
backward, and a model: {matmul: 12x604c3993, softmax: 12x426994a9, conv2d: 12x7e56ce72, 'models:net': 3x99f80bfe}
a statement, a suite and recorded calls: {choices: 6xadb0c4e4, ranges: 24x0599368c, tensors: 24x12c0d937,
  restored: 9acbebc4009f, tunable: e49877b45938, narrowed_op: 24x76e16195, stmt: 2fbf9f9638e7, aten.masked_fill: 72462d2e4c0a,
  aten.mm: 2x52138692, aten.add_: 2ca544105b23, aten.embedding: aa6ba5ee4a36, aten.cat: 204baf90790f,
  aten.sort: e44a0ba2c27e, aten.softmax: 97a74c45a41d}
recorded calls, recast: {aten.masked_fill: 4de29ae0454c, aten.mm: 70c1ad6094ea, aten.add_: ecbced5a6d0f,
  aten.embedding: 9d7c95fd6905, aten.cat: 65de4b126a7a, aten.sort: 47b27d08175a}
the catalog on a GPU: {attention: 24x0ceb3c95, attention_decode: 24x42e9c9f2, conv2d: 24xbcca9284,
  depthwise_conv2d: 24x5d9b6016, max_pool2d: 24x55b86f85, avg_pool2d: 24x4f3b1ca5, interpolate: 24xe0ab1722,
  memory_format: 24xd8de45e1, clone: 24x50aa13bb, copy: 24x1ec3f0fc, cast: 24xeea0b747, cat: 24x924b29c5,
  flip: 24x487e9e9c, tiny_add: 6xe4913390, tiny_scalar: 6x9272ee9b, tiny_view: 6x00c5ddad, tiny_slice: 6x7a4e48ca,
  tiny_zeros: 6x588a2998, tiny_item: 6xe265a30d, tiny_module: 6xf5cc0b38, fft: 24x96aca2a3, rfft: 24xfe32fa52,
  rfft2: 24x9271e40c, index_select: 24x079e3056, index: 24x920e60c8, gather: 24xf08c4ac3, scatter_add: 24xac7dfb67,
  embedding: 24x5ec5068c, masked_select: 24x6f68b400, matmul: 24x7d457d41, bmm: 24x3fe5e225, linear: 24x1ae09d0b,
  mv: 24xec542b23, dot: 24x42dd0923, solve: 24x944bc096, cholesky: 24xd17a8e77, batch_norm: 24xeab4ffe4,
  group_norm: 24x440d80f6, softmax: 24x42c636da, log_softmax: 24xfccfd09e, layer_norm: 24x3c10adcb,
  add: 24x3927b226, mul: 24xcae2da50, div: 24x27ac0bf1, greater: 24xc249d6dc, where: 24xdaf995fc,
  exp: 24xe940783b, tanh: 24x74c3ff2f, sigmoid: 24x8d250202, gelu: 24x08cf9358, pow: 24x3f5d8c6c,
  clamp: 24xcb57677c, uniform: 24xcb5492f5, normal: 24xf2e4b952, exponential: 24x10ee8ef1, bernoulli: 24x5648bbdd,
  dropout: 24x06d92bee, sum: 24xa912cb90, mean: 24xeea8256b, std: 24x1b772bb8, amax: 24x3720407b,
  argmax: 24x5719b056, norm: 24xc966061d, logsumexp: 24x16d9f1e1, cumsum: 24x2a332d70, any: 24x391589d8,
  topk: 24xa2feed51, sort: 24x0acfad72, argsort: 24xa6e46f93, median: 24xbb7350f6, unique: 24xc40bcff6,
  searchsorted: 24xbac4ad5b}
recorded calls on a GPU: {aten.masked_fill: 41e92874bc70, aten.mm: 3aa0ca92941a, aten.add_: ac5f16d73261,
  aten.embedding: 571e23cb095f, aten.cat: 016b3618b19c, aten.sort: d2aab0db654c}
an asv suite: {test_speed.time_plain: 92573129ccb8, test_speed.Sizes.time_it: 4x07e9d23a}
pytest tests: {'test_speed.py::test_sort': 2xcd08506a, 'test_speed.py::TestGroup::test_plain': 6261f3be3430}
