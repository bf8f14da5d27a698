# Every default. A ./config.yaml of your own, then any --configfile, is laid over this file.
# A dataset may override any setting, and an experiment those under "Looking at the videos" and "From the labels onwards".

datasets:
  demo: # synthetic clips, rendered on first use
    format: demo
    videos: results/demo/footage/videos
    annotations: results/demo/footage/labels.csv
  daly:
    format: daly
    videos: data/daly/videos
    annotations: data/daly/daly1.1.0.pkl
  ucf101_24:
    format: ucf101_24
    videos: data/ucf101_24/videos
    annotations: data/ucf101_24/finalAnnots.mat
    box_scale: 1.41
  jhmdb:
    format: act
    videos: data/jhmdb/videos
    annotations: data/jhmdb/JHMDB-GT.pkl

# `seed2: {seed: 2}` here makes results/{dataset}/{level}@seed2/map.json a target.
experiments: {}

# Named overlays, here or in a dataset or an experiment. Settings beside `recipes` win over them.
recipes: []

recipe_book:
  paper_vision:
    detection: {architecture: faster_rcnn, model: coco, interval: 0, still_interval: 0, pixels: 853333} # 800 high at 4:3
    tracking: {linker: klt, motion: false, max_tracks: 100}
    features: {backbone: i3d, model: models/i3d, frames_per_tracklet: 8}
    tuning: {level: own, linker: online, backbone: true, steps: 20000, frames: 20000}
  paper_training:
    constraints: {rules: paper}
    prior: {floor: 1, timing: 0}
    training: {motion: false, landmarks: 0, names: false, refit: false, box_shape: false, familiarity: false}
    solver: {regularization: 1.0e-4, method: bcfw, steps: 30000}
    localization: {method: paper, calibration: held_out, nms: 0.2}

# ---- Reading a dataset (docs/datasets.md). Each also needs `videos`, a folder, and `annotations`, its labels.
format: table # table | folders | cvat | label_studio | boris | daly | ucf101_24 | act | hmdb51 | ucf101 | hdd
labels: complete # complete: unmarked time in a labelled video shows no action | partial: it may
split: 1 # which of the official splits, where there are several
subset: null # a text file of video ids, one a line: use only these
missing: error # a labelled video that is not there: error | skip
holdout: 0.2 # the share of videos kept for testing, if the labels have no `split` column

# ---- Running. These make no result stale, except that pretraining's `size` follows `device`.
device: auto # auto | cpu | cuda | cuda:1. On a cluster, only cuda asks for a GPU
threads: 16 # the most cores that one job takes
shards: null # jobs per video stage; null: one per gigabyte or 2,000 videos, up to 256

# ---- Looking at the videos
subjects: [person] # the detector's classes to follow, or `frame` for the whole picture

detection:
  architecture: hub # hub: a Hugging Face object detector | faster_rcnn: torchvision's
  model: facebook/detr-resnet-50 # hub: name, name@revision or folder | faster_rcnn: a checkpoint file, or coco
  interval: 0.4 # seconds between the frames it sees; 0: every frame
  still_interval: 1.6 # the same while the picture does not change
  pixels: 76800 # frames are scaled to this area (320x240), keeping their shape
  min_score: 0.1 # weaker detections are not stored

tracking:
  linker: flow # flow: dense optical flow | klt: point tracks
  start_score: 0.3 # a weaker detection can continue a track, but not start one
  max_gap: 1.0 # seconds for which a track can go unseen
  max_tracks: 8 # on one frame
  motion: true # also follow what moves where the detector finds nobody

features:
  backbone: xclip # xclip | i3d | module:callable, a function of your own
  model: microsoft/xclip-base-patch32 # xclip: name, name@revision or folder | i3d: a folder with both checkpoints
  layer: 10 # whose tokens are pooled in the boxes
  tracklet: 0.32 # seconds of a track that share one feature vector
  frames_per_tracklet: null # the same in frames; it overrides `tracklet`
  tower: null # a pretraining/motion.safetensors, to pool in the boxes as well (docs/pretraining.md)

tuning: # fine-tune an action detector on a level's boxes, and link its detections instead
  level: null # null: never | own: the level that is trained, if it has boxes | the name of a level
  steps: 1000
  batch: 4 # frames a step
  rate: 1.0e-4 # AdamW's
  frames: 2000 # the most labelled frames that it learns from
  backbone: false # also train the detector's backbone, which is several times as slow
  linker: tracking # of its detections: tracking (as set above) | online (by class score and overlap)

imported: # your own, in place of that stage (docs/own-inputs.md)
  detections: null # a table
  tracks: null # a table
  features: null # a folder of {video}.h5

# ---- From the labels onwards
seed: 0 # for the levels' sampling and the solver
box_scale: 1.0 # how much larger than the subject the dataset's boxes are drawn, per side

constraints:
  rules: default # default | paper: its section 4.3 to the letter, with 50 frames around a moment
  moment: 0.8 # seconds around a lone moment that are taken to hold its action
  match_iou: 0.3 # the overlap at which a labelled box claims a track

prior: # who is likely to act: weights of the evidence that the camera is on a subject
  confidence: 4.0 # the detector's
  size: 1.5
  centre: 1.0
  motion: 1.0
  duration: 0.5 # of the track
  timing: 1.0 # how much a subject's clearest, liveliest moments count above its others
  floor: 0.2 # what the least prominent subject counts for; 1 turns the prior off

training:
  motion: true # describe a tracklet by how it moves too
  landmarks: 1000 # compare it with so many training tracklets (a Gaussian kernel); 0: a linear classifier
  names: true # use what the class names mean, as far as the labels bear it out
  refit: true # round the solver's assignments, and fit again
  box_shape: true # learn from labelled boxes how a class's box sits around its subject
  familiarity: true # trust a tube less where the scene is unlike all of its class's

solver:
  regularization: 1.0e-3 # on features of about unit length
  method: corrective # corrective | bcfw
  tolerance: 1.0e-5 # stop at this Frank-Wolfe gap
  steps: null # or take exactly so many plain steps

localization:
  method: default # default | paper
  calibration: own_labels # own_labels | held_out: thresholds from the full labels of some training videos
  calibration_iou: 0.2 # the IoU whose AP held_out makes best
  smoothing: 1.0 # seconds over which a track's scores are averaged
  threshold: null # where a tube ends. null: learnt | this share of the typical score, or 0.4 of its own height if lower
  nms: 0.4 # a tube keeps off boxes that overlap a better one of its class by more

evaluation:
  iou: [0.2, 0.5, 0.75] # 0.5:0.95 is always added

# ---- Learning motion from unlabelled video (docs/pretraining.md). Not for experiments.
pretraining:
  spatial: timm/resnet18.a1_in1k # the frozen tower: a timm model's hub name or folder, or torchvision's, such as alexnet
  size: null # of the motion tower's input; null: 48 on a CPU, 227 on a GPU
  unlabelled: [] # folders of more videos
  steps: 24000
  batch: 32 # clips a step
  rate: 3.0e-3

recognition: # the same for a random and a pretrained start
  seeds: 3
  steps: 15000
  batch: 32
  rate: 1.0e-3
  decay: 0.5 # of the weights
