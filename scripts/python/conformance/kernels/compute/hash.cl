// Rounds of add, rotate and xor over a private state.
uint stir(uint a, uint b, uint by) { return rotate(a + b, by) ^ (b * 0x9e3779b1u); }

kernel void hash(global uint *digest, global const uint *message, uint rounds) {
  size_t item = get_global_id(0);
  uint state[8], sum = 0;
  for (int i = 0; i < 8; i++) state[i] = message[item * 8 + i];
  for (uint round = 0; round < rounds; round++)
    for (int i = 0; i < 8; i++) state[i] = stir(state[i], state[(i + 3) & 7] + round, 5 + 3 * i);
  for (int i = 0; i < 8; i++) sum ^= state[i];
  digest[item] = sum;
}
