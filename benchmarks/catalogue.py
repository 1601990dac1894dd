"""The named workloads of the race and of asv. Each line can be given to the race as it stands."""

from dataclasses import replace

from .workload import Workload, parse

_STEM = "size=3 stride=2 padding=1"
_SMOOTH = "size=3 stride=1 padding=1"
_NEW = "shapes=new api=torch"
_RECOMPUTED = "passes=backward recompute=true"
_FRAME = "grid_sample shape=1,3,720,1280"
_FEATURES = "grid_sample shape=1,64,128,128"
_PHOTOGRAPH = "shape=1,3,1080,1920 layout=last"

_DESCRIPTIONS = {
    # What networks spend their time on, in float32.
    "core": f"""
        resnet-stem        max_pool shape=1,64,112,112 {_STEM}
        resnet-stem-batch  max_pool shape=32,64,112,112 {_STEM}
        resnet-stem-last   max_pool shape=1,64,112,112 {_STEM} layout=last
        vgg                max_pool shape=1,128,112,112 size=2
        squeezenet-ceil    max_pool shape=1,256,27,27 size=3 stride=2 ceil_mode=true
        yolo-sppf          max_pool shape=1,256,20,20 size=5 stride=1 padding=2
        centernet-peaks    max_pool shape=1,80,128,128 size=3 stride=1 padding=1
        inception-avg      avg_pool shape=1,288,35,35 size=3 stride=1 padding=1
        densenet-avg-last  avg_pool shape=4,128,56,56 size=2 layout=last
        global-avg         adaptive_avg_pool shape=8,2048,7,7 output=1
        audio-max-1d       max_pool shape=4,128,4000 size=4
        ecg-avg-1d         avg_pool shape=16,64,1250 {_STEM} count_padding=true
        unet-3d            max_pool shape=1,32,64,64,64 size=2
        video-avg-3d       avg_pool shape=1,64,16,56,56 {_STEM} count_padding=true
        warp-frame         {_FRAME}
        warp-features      {_FEATURES} padding_mode=border align_corners=true
        warp-features-last {_FEATURES} layout=last
        deformable         grid_sample shape=8,32,80,80 output=300,4 points=random
    """,
    # The remaining reducers, attributes and dtypes.
    "pool": f"""
        segnet-indices     max_pool shape=1,64,180,240 size=2 indices=true
        indices-last       max_pool shape=4,64,112,112 {_STEM} indices=true layout=last
        dilated            max_pool shape=1,64,96,96 size=3 stride=1 padding=1 dilation=2
        ocr-3x2            avg_pool shape=6,384,3,80 size=3,2
        stride-3           max_pool shape=120,3,128,128 size=2 stride=3
        l2                 lp_pool shape=1,64,112,112 size=3 stride=2
        psp-adaptive       adaptive_avg_pool shape=1,512,64,64 output=6
        patchcore-1d       adaptive_avg_pool shape=784,1,4608 output=1024
        global-max-1d      adaptive_max_pool shape=8,512,508 output=1
        stem-uint8-last    max_pool shape=4,64,112,112 {_STEM} dtype=uint8 layout=last
        stem-float16       max_pool shape=1,64,112,112 {_STEM} dtype=float16
        avg-float64        avg_pool shape=1,32,128,128 size=2 dtype=float64
    """,
    # The remaining modes, ranks and dtypes of a normalised grid.
    "sample": f"""
        warp-frame-last    {_FRAME} layout=last
        warp-frame-uint8   {_FRAME} layout=last dtype=uint8
        warp-grey          grid_sample shape=1,1,1024,1024
        warp-nearest       grid_sample shape=1,8,512,512 mode=nearest
        warp-cubic-reflect grid_sample shape=1,3,512,512 mode=cubic padding_mode=reflection
        descriptors        grid_sample shape=1,256,60,80 output=1,1024 points=random \
                               align_corners=true
        raft-lookup        grid_sample shape=7040,1,27,64 output=9,9 align_corners=true
        voxelmorph         grid_sample shape=1,1,96,112,128 align_corners=true
        liveportrait       grid_sample shape=1,32,16,64,64
    """,
    # A single large plane, often under a large window.
    "image": f"""
        superpoint-nms     max_pool shape=1,1,480,640 size=9 stride=1 padding=4
        spectrogram-peaks  max_pool shape=1,1,513,969 size=21 stride=1 padding=10 dtype=float64
        dilate-uint8       max_pool shape=1,1,1080,1920 size=7 stride=1 padding=3 dtype=uint8
        box-blur           avg_pool shape=1,1,720,1280 size=15 stride=1 padding=7 \
                               count_padding=true
        halve-rgb          avg_pool {_PHOTOGRAPH} size=2
        raster-tenth       avg_pool shape=1,1,4000,4000 size=10
    """,
    # So little data that only the call is timed.
    "tiny": """
        tiny-call          max_pool shape=1,4,8,8 size=2 api=torch against=torch
        tiny-sample        grid_sample shape=1,2,8,8 api=torch against=torch
        tiny-warp          warp_affine shape=1,1,8,8
        tiny-resize        resize shape=1,3,40,13 layout=last output=11,4 mode=nearest
        tiny-masked        max_pool shape=1,3,5,7 size=3 missing=fortran-mask
        fractional-tiny    fractional_max_pool shape=1,4,8,8 output=4 api=torch
    """,
    # Sampling in pixel coordinates.
    "pixels": f"""
        remap-photograph   sample {_PHOTOGRAPH} dtype=uint8 against=opencv
        rotate-image       warp_affine shape=1,1,1080,1920 against=opencv
        tilt-photograph    warp_perspective {_PHOTOGRAPH} dtype=uint8 against=opencv
        box-head           roi_align shape=1,256,50,76 output=7 boxes=300
        mask-head-last     roi_align shape=1,256,50,76 output=14 layout=last
        warp-volume        warp shape=1,1,128,160,160 padding_mode=border against=scipy
    """,
    # Pictures for a network, and feature maps inside one.
    "resize": f"""
        thumbnail          resize {_PHOTOGRAPH} dtype=uint8 output=224,398 against=pillow
        thumbnail-cubic    resize {_PHOTOGRAPH} dtype=uint8 output=224,398 mode=cubic against=pillow
        thumbnail-area     resize {_PHOTOGRAPH} dtype=uint8 output=224,398 mode=area
        letterbox          resize {_PHOTOGRAPH} dtype=uint8 output=360,640 antialias=false
        enlarge-photograph resize shape=1,3,480,640 layout=last dtype=uint8 output=1080,1440
        upsample-features  resize shape=1,64,64,64 output=128 antialias=false
        upsample-last      resize shape=1,64,64,64 output=128 antialias=false layout=last
        upsample-nearest   resize shape=1,256,40,40 output=80 mode=nearest
        upsample-backward  resize shape=1,64,64,64 output=128 antialias=false passes=backward
    """,
    # What image libraries are used for.
    "blocks": f"""
        blocks-rgb         block_reduce {_PHOTOGRAPH} dtype=uint8 size=2 against=scikit-image
        blocks-scan        block_reduce shape=1,1,256,256,128 layout=fortran dtype=int16 size=2 \
                               func=max against=scikit-image
        blocks-nanmean     block_reduce shape=1,1,2000,2000 size=4 func=nanmean against=scikit-image
        halve-uint8        avg_pool {_PHOTOGRAPH} dtype=uint8 size=2 against=opencv
        minimum-25x25      min_pool shape=1,1,1080,1920 size=25 stride=1 padding=12 against=scipy
    """,
    # Medians, deviations, and pyramids of volumes and their labels.
    "statistics": f"""
        median-3-rgb       median_pool {_PHOTOGRAPH} dtype=uint8 {_SMOOTH} padding_mode=border
        median-5-float     median_pool shape=1,1,1024,1024 size=5 stride=1 padding=2 \
                               padding_mode=border
        median-15-grey     median_pool shape=1,1,360,640 dtype=uint8 size=15 stride=1 padding=7 \
                               padding_mode=border
        block-median       block_reduce shape=1,1,2048,2048 size=4 func=median
        block-std          block_reduce shape=1,1,2048,2048 size=8 func=std
        moving-median      median_pool shape=1,16,50000 dtype=float64 size=31 stride=1
        moving-std         std_pool shape=1,16,20000 dtype=float64 size=50 stride=1
        mode-2x2x2         mode_pool shape=1,1,128,256,256 dtype=uint32
        mode-pyramid       pyramid shape=1,1,128,256,256 dtype=uint64 func=mode
        mean-pyramid       pyramid shape=1,1,128,512,512 dtype=uint8
    """,
    # Crops, clips, keypoints and photographs, where no two calls have the same shape.
    "new-shapes": f"""
        new-stem           max_pool shape=1,64,60,60 {_STEM} {_NEW}
        new-small-planes   max_pool shape=1,16,12,12 size=2 {_NEW}
        new-smoothing      avg_pool shape=1,32,20,20 {_SMOOTH} count_padding=true {_NEW}
        new-crops-max      adaptive_max_pool shape=1,256,8,8 output=7 {_NEW}
        new-crops-avg      adaptive_avg_pool shape=1,64,8,8 output=7 {_NEW}
        new-global         adaptive_avg_pool shape=1,256,8,8 output=1 {_NEW}
        new-clips          max_pool shape=1,64,1260 size=2 {_NEW}
        new-volumes        avg_pool shape=1,4,20,34,34 size=2 {_NEW}
        new-keypoints      grid_sample shape=1,128,60,80 output=10,10 points=random {_NEW}
        new-photographs    avg_pool shape=1,3,620,780 layout=last dtype=uint8 size=2 shapes=new
        new-thumbnails     resize shape=1,3,375,500 layout=last dtype=uint8 output=224 shapes=new
        new-tiny           avg_pool shape=1,10,7,6 layout=last size=2 {_NEW}
        new-tiny-resize    resize shape=1,3,17,32 layout=last dtype=uint8 output=4,7 shapes=new \
                               antialias=false
        new-flows          warp shape=1,3,271,102 layout=last dtype=uint8 mode=nearest shapes=new
        new-unpooling      max_unpool shape=2,3,29,32 layout=last {_NEW}
        new-stem-both      max_pool shape=1,64,60,60 {_STEM} passes=both shapes=new
        new-avg-backward   avg_pool shape=1,32,20,20 {_SMOOTH} passes=backward shapes=new
    """,
    # Where a peer is at its best, or a simple design grows faster than the job.
    "corners": f"""
        short-avg-last     avg_pool shape=1,128,40,40 size=2 layout=last
        huge-windows-last  adaptive_avg_pool shape=1,384,160,160 output=2 layout=last
        global-planes      adaptive_avg_pool shape=1,64,256,256 output=1
        global-few-planes  adaptive_avg_pool shape=1,3,1478,453 output=1
        global-last        adaptive_avg_pool shape=1,64,128,128 output=1 layout=last
        global-view-last   adaptive_avg_pool shape=1,32,238,460 output=1 layout=last view=stepped
        global-crop-last   adaptive_avg_pool shape=1,64,238,460 output=1 layout=last view=cropped
        global-one-plane   adaptive_avg_pool shape=1,1,3000,3000 output=1
        moving-max-long    max_pool shape=1,1,20000 size=2001 stride=1 padding=1000
        small-volumes      avg_pool shape=32,384,4,2,4 dtype=float64 size=2
        nine-by-nine-1d    max_pool shape=32,1,2747 size=9 padding=4 view=stepped
        thick-windows-last avg_pool shape=2,10,24,53,39 size=7 stride=3 layout=last
        stepped-rgb        avg_pool {_PHOTOGRAPH} size=2 view=stepped
        max-5x5-image      max_pool shape=1,1,1080,1920 size=5 stride=1 padding=2
        halve-grey-uint8   avg_pool shape=1,1,1080,1920 dtype=uint8 size=2
        halve-two-uint8    avg_pool shape=1,2,1080,1920 layout=last dtype=uint8 size=2
        halve-rgba-uint8   avg_pool shape=1,4,1080,1920 layout=last dtype=uint8 size=2
        halve-grey-uint16  avg_pool shape=1,1,1080,1920 dtype=uint16 size=2
        halve-rgb-uint16   avg_pool {_PHOTOGRAPH} dtype=uint16 size=2
        fractional-sparse  fractional_max_pool shape=1,64,112,112 output=7 api=torch
        fractional-dense   fractional_max_pool shape=8,64,56,56 output=39 api=torch
        narrow-array       avg_pool shape=1,1,1000000,2 size=101,2 stride=1
        adaptive-third     adaptive_avg_pool shape=1,1,10000000 output=3333333
        mask-same-order    avg_pool shape=1,1,2000,2000 size=4 missing=mask
        mask-other-order   avg_pool shape=1,1,2000,2000 size=4 missing=fortran-mask
        flow-other-order   warp shape=1,1,1080,1920 points_layout=fortran
    """,
    # The same, of sampling and resizing.
    "corners-sampling": f"""
        turn-0             warp_affine shape=1,1,720,1280 angle=0
        turn-30            warp_affine shape=1,1,720,1280 angle=30
        turn-90            warp_affine shape=1,1,720,1280 angle=90
        turn-30-rgb        warp_affine shape=1,3,720,1280 layout=last dtype=uint8 angle=30
        half-cubic-last    grid_sample shape=2,10,77,79 layout=last dtype=float16 mode=cubic \
                               points=random
        wide-bins          roi_max_pool shape=1,3,601,738 output=2 boxes=10
        narrow-grids       affine_grid shape=32,1,7,13,4
        resize-halve-grey  resize shape=1,1,1080,1920 dtype=uint8 output=540,960 antialias=false
        resize-sparse      resize shape=1,1,1080,1920 output=135,240 antialias=false
        resize-sparse-rgb  resize {_PHOTOGRAPH} dtype=uint16 output=135,240 antialias=false
        resize-nearest-rgb resize {_PHOTOGRAPH} dtype=uint8 output=135,240 mode=nearest api=pillow
        enlarge-uint16     resize shape=1,3,480,640 layout=last dtype=uint16 output=1080,1440
        enlarge-channels   resize shape=1,384,32,89 layout=last output=80,223 antialias=false
        resize-signal      resize shape=1,1,1000000 output=300000 antialias=false
    """,
    # The same, of gradients.
    "corners-backward": f"""
        max-backward       max_pool shape=1,64,112,112 {_STEM} {_RECOMPUTED}
        max-backward-2x2   max_pool shape=1,128,112,112 size=2 {_RECOMPUTED}
        max-backward-1d    max_pool shape=4,128,4000 size=4 {_RECOMPUTED}
        max-backward-last  max_pool shape=8,64,56,56 {_STEM} layout=last {_RECOMPUTED}
        box-backward       avg_pool shape=1,1,256,256 size=101 stride=1 passes=backward
        global-backward    adaptive_avg_pool shape=1,1,1501,1501 output=1 passes=backward
        few-last-backward  adaptive_avg_pool shape=2,10,87,156 output=1 layout=last passes=backward
        half-both          max_pool shape=1,3,191,107 size=3 layout=last dtype=float16 passes=both
        grid-backward      affine_grid shape=1,1,37,29,67 passes=backward
        smoothing-backward avg_pool shape=1,1,3200,3200 {_SMOOTH} passes=backward
        unpool-backward    max_unpool shape=32,1,151,49 passes=backward
        signal-backward    resize shape=1,3,18605 output=70096 antialias=false passes=backward
    """,
}


def _read(table: str) -> list[Workload]:
    rows = map(str.split, table.strip().splitlines())
    return [replace(parse(words), name=name) for name, *words in rows]


GROUPS = {group: _read(table) for group, table in _DESCRIPTIONS.items()}
GROUPS["gradients"] = [
    replace(each, passes="both", name=f"{each.name}-both") for each in GROUPS["core"]
]
GROUPS["gradients-backward"] = [
    replace(each, passes="backward", name=f"{each.name}-backward")
    for each in GROUPS["core"]
    if each.operation in ("avg_pool", "grid_sample")
]
WORKLOADS = {workload.name: workload for group in GROUPS.values() for workload in group}
