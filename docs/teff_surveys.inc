.. Written by tools/build_teff_model.py for model bundled 520f613ed201.

The flag
~~~~~~~~

The published models need all 27 columns, so they have fewer stars, or no line.

.. csv-table::
   :header-rows: 1

   sample,model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   APOGEE_DR12,this model,125,312,0.903,0.087,0.898,0.642,0.749,-39,125
   APOGEE_DR12,this model,250,312,0.950,0.047,0.916,0.954,0.935,-25,227
   APOGEE_DR12,all good,125,312,,,0.484,1.000,0.652,32,381
   APOGEE_DR12,all good,250,312,,,0.769,1.000,0.870,32,381
   APOGEE_DR17,this model,125,907,0.866,0.043,0.865,0.506,0.638,3,139
   APOGEE_DR17,this model,250,907,0.947,0.053,0.921,0.905,0.913,-15,229
   APOGEE_DR17,published,125,588,0.743,0.156,0.705,0.872,0.780,-35,191
   APOGEE_DR17,published,250,588,0.856,0.038,0.913,0.958,0.935,-33,235
   APOGEE_DR17,all good,125,907,,,0.473,1.000,0.642,7,1071
   APOGEE_DR17,all good,250,907,,,0.681,1.000,0.810,7,1071
   Bensby2014,this model,125,238,0.582,0.108,0.681,0.329,0.443,31,171
   Bensby2014,this model,250,238,0.852,0.019,0.943,0.991,0.967,-70,213
   Bensby2014,all good,125,238,,,0.601,1.000,0.751,-66,233
   Bensby2014,all good,250,238,,,0.920,1.000,0.958,-66,233
   CKS,this model,125,318,0.736,0.138,0.758,0.160,0.265,12,146
   CKS,this model,250,318,0.778,0.132,0.953,0.707,0.812,-35,206
   CKS,all good,125,318,,,0.491,1.000,0.658,-89,248
   CKS,all good,250,318,,,0.903,1.000,0.949,-89,248
   GALAH_DR3,this model,125,182,0.659,0.164,0.690,0.388,0.497,2,192
   GALAH_DR3,this model,250,182,0.738,0.064,0.913,0.961,0.936,-56,228
   GALAH_DR3,published,125,130,0.667,0.106,0.637,0.947,0.762,-76,220
   GALAH_DR3,published,250,130,0.743,0.099,0.892,0.973,0.930,-82,255
   GALAH_DR3,all good,125,182,,,0.566,1.000,0.723,-55,295
   GALAH_DR3,all good,250,182,,,0.841,1.000,0.913,-55,295
   GSP-Spec,this model,125,892,0.591,0.065,0.622,0.045,0.083,-41,225
   GSP-Spec,this model,250,892,0.694,0.048,0.897,0.984,0.939,-64,252
   GSP-Spec,all good,125,892,,,0.576,1.000,0.731,-59,292
   GSP-Spec,all good,250,892,,,0.863,1.000,0.927,-59,292
   Gaia-ESO_iDR4,this model,125,396,0.880,0.079,0.904,0.450,0.601,-9,114
   Gaia-ESO_iDR4,this model,250,396,0.916,0.047,0.942,0.891,0.916,-20,209
   Gaia-ESO_iDR4,published,125,388,0.761,0.155,0.716,0.709,0.712,-3,189
   Gaia-ESO_iDR4,published,250,388,0.888,0.100,0.939,0.810,0.870,-12,208
   Gaia-ESO_iDR4,all good,125,396,,,0.528,1.000,0.691,-35,455
   Gaia-ESO_iDR4,all good,250,396,,,0.785,1.000,0.880,-35,455
   HARPS-GTO,this model,125,785,0.753,0.040,0.863,0.522,0.651,-36,141
   HARPS-GTO,this model,250,785,0.929,0.016,0.974,0.999,0.986,-73,185
   HARPS-GTO,all good,125,785,,,0.690,1.000,0.817,-72,188
   HARPS-GTO,all good,250,785,,,0.969,1.000,0.984,-72,188
   Hypatia_PASTEL,this model,125,2289,0.806,0.091,0.895,0.434,0.585,-35,126
   Hypatia_PASTEL,this model,250,2289,0.933,0.037,0.981,0.974,0.978,-69,167
   Hypatia_PASTEL,all good,125,2289,,,0.699,1.000,0.823,-61,203
   Hypatia_PASTEL,all good,250,2289,,,0.934,1.000,0.966,-61,203
   LAMOST_LRS,this model,125,640,0.803,0.039,0.771,0.474,0.587,-53,169
   LAMOST_LRS,this model,250,640,0.875,0.039,0.915,0.796,0.851,-88,241
   LAMOST_LRS,published,125,614,0.569,0.080,0.473,0.627,0.539,-91,263
   LAMOST_LRS,published,250,614,0.657,0.167,0.800,0.803,0.801,-101,335
   LAMOST_LRS,all good,125,640,,,0.422,1.000,0.593,-91,400
   LAMOST_LRS,all good,250,640,,,0.759,1.000,0.863,-91,400
   LAMOST_MRS,this model,125,237,0.798,0.076,0.720,0.182,0.290,-16,176
   LAMOST_MRS,this model,250,237,0.847,0.070,0.941,0.638,0.760,-81,200
   LAMOST_MRS,published,125,232,0.573,0.085,0.482,0.568,0.522,-124,253
   LAMOST_MRS,published,250,232,0.639,0.174,0.758,0.847,0.800,-148,388
   LAMOST_MRS,all good,125,237,,,0.418,1.000,0.589,-125,416
   LAMOST_MRS,all good,250,237,,,0.734,1.000,0.847,-125,416
   SWEET-Cat,this model,125,326,0.755,0.099,0.762,0.497,0.602,-65,203
   SWEET-Cat,this model,250,326,0.744,0.057,0.909,0.932,0.920,-103,243
   SWEET-Cat,all good,125,326,,,0.475,1.000,0.644,-108,281
   SWEET-Cat,all good,250,326,,,0.856,1.000,0.922,-108,281
   SpecMatch-Emp_lib,this model,125,121,0.867,0.134,0.911,0.500,0.646,-20,106
   SpecMatch-Emp_lib,this model,250,121,0.983,0.056,0.971,0.953,0.962,-56,179
   SpecMatch-Emp_lib,all good,125,121,,,0.678,1.000,0.808,-66,264
   SpecMatch-Emp_lib,all good,250,121,,,0.884,1.000,0.939,-66,264
   gr8stars_PAWS,this model,125,820,0.629,0.059,0.714,0.041,0.077,-40,197
   gr8stars_PAWS,this model,250,820,0.633,0.020,0.926,0.982,0.953,-94,230
   gr8stars_PAWS,all good,125,820,,,0.600,1.000,0.750,-96,233
   gr8stars_PAWS,all good,250,820,,,0.923,1.000,0.960,-96,233

The corrected temperature
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,stars,miss,error_ratio,coverage,outliers
   APOGEE_DR12,this model,312,53,0.399,0.737,0.042
   APOGEE_DR12,survey held out,312,50,0.374,0.718,0.042
   APOGEE_DR17,this model,907,85,0.629,0.703,0.072
   APOGEE_DR17,survey held out,907,110,0.810,0.592,0.142
   Bensby2014,this model,238,75,0.745,0.647,0.038
   Bensby2014,survey held out,238,75,0.741,0.647,0.038
   CKS,this model,318,68,0.530,0.802,0.022
   CKS,survey held out,318,70,0.546,0.805,0.022
   GALAH_DR3,this model,182,58,0.552,0.725,0.104
   GALAH_DR3,survey held out,182,58,0.554,0.725,0.104
   GSP-Spec,this model,892,70,0.681,0.697,0.101
   GSP-Spec,survey held out,892,71,0.691,0.685,0.108
   Gaia-ESO_iDR4,this model,396,55,0.481,0.851,0.045
   Gaia-ESO_iDR4,survey held out,396,71,0.626,0.790,0.048
   HARPS-GTO,this model,785,38,0.445,0.848,0.011
   HARPS-GTO,survey held out,785,45,0.524,0.828,0.010
   Hypatia_PASTEL,this model,2289,33,0.364,0.887,0.017
   Hypatia_PASTEL,survey held out,2289,36,0.396,0.876,0.015
   LAMOST_LRS,this model,640,86,0.562,0.759,0.028
   LAMOST_LRS,survey held out,640,131,0.853,0.620,0.061
   LAMOST_MRS,this model,237,73,0.463,0.814,0.034
   LAMOST_MRS,survey held out,237,270,1.704,0.536,0.038
   SWEET-Cat,this model,326,52,0.402,0.724,0.067
   SWEET-Cat,survey held out,326,56,0.430,0.724,0.077
   SpecMatch-Emp_lib,this model,121,38,0.466,0.893,0.000
   SpecMatch-Emp_lib,survey held out,121,38,0.466,0.917,0.000
   gr8stars_PAWS,this model,820,61,0.565,0.733,0.054
   gr8stars_PAWS,survey held out,820,64,0.595,0.702,0.063

Survey offsets
~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   survey,stars,offset (K)
   APOGEE_DR12,312,+26
   APOGEE_DR17,907,+0
   Bensby2014,238,-10
   CKS,318,-50
   GALAH_DR3,182,-4
   GSP-Spec,892,-11
   Gaia-ESO_iDR4,396,+16
   HARPS-GTO,785,-5
   Hypatia_PASTEL,2289,+7
   LAMOST_LRS,640,+30
   LAMOST_MRS,237,+63
   SWEET-Cat,326,+34
   SpecMatch-Emp_lib,121,-9
   gr8stars_PAWS,820,+3
