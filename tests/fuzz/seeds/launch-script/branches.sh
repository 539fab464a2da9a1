SIZE=${1:-small}
layers() { echo 8; }
case $SIZE in small) H=1024 ;; *) H=$(cat width) ;; esac
for n in 1 2; do TP=$((${TP:-1} * n)); done
ARGS="--num-layers 8 --hidden-size $H --num-attention-heads 8 --num-experts 4 --moe-layer-freq ([0]*2+[1]*6)"
[[ -n $FP8 ]] && ARGS+=" --fp8-format hybrid"
CMD="python pretrain_gpt.py $ARGS --tensor-model-parallel-size=$TP --pipeline-model-parallel-layout Et*4|t*4L"
mpirun -np 16 $CMD --pipeline-model-parallel-size 2 --seq-length 1024 --micro-batch-size 1 --vocab-size 1000
