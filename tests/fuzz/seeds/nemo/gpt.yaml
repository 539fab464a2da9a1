trainer: {num_nodes: 4, devices: 8, precision: bf16}
model:
  micro_batch_size: 1
  global_batch_size: 64
  tensor_model_parallel_size: &two 2
  pipeline_model_parallel_size: *two
  num_layers: 8
  hidden_size: 2048
  ffn_hidden_size: ${multiply:4, ${.hidden_size}}
  num_attention_heads: 16
  max_position_embeddings: 4096
  encoder_seq_length: ${model.max_position_embeddings}
  megatron_amp_O2: true
  optim:
    name: distributed_fused_adam
    overlap_grad_sync: true
