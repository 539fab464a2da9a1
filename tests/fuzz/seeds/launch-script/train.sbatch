#!/bin/bash
# Llama 3.1 8B on two nodes, as one might launch it with Megatron-LM.
#SBATCH --nodes=2
#SBATCH --gpus-per-node=8

TP=${TP:-2}

MODEL=(
  --num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336 --swiglu
  --num-attention-heads 32 --group-query-attention --num-query-groups 8
  --normalization RMSNorm --position-embedding-type rope --disable-bias-linear
  --vocab-size 128256 --untie-embeddings-and-output-weights
  --attention-dropout 0 --hidden-dropout 0
)
PLAN=(
  --tensor-model-parallel-size "$TP" --sequence-parallel
  --use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather
)
TRAINING=(
  --bf16 --seq-length 8192 --max-position-embeddings 8192
  --micro-batch-size 1 --global-batch-size $((SLURM_NNODES * 40)) --train-iters 1000
)

srun torchrun --nnodes "$SLURM_NNODES" --nproc-per-node 8 \
  pretrain_gpt.py "${MODEL[@]}" "${PLAN[@]}" "${TRAINING[@]}"
