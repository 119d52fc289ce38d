.. Written by tools/build_teff_model.py for model bundled fc7c6614d548.

The flag
~~~~~~~~

The published models need all 27 columns, so they have fewer stars, or no line.

.. csv-table::
   :header-rows: 1

   sample,model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   APOGEE_DR12,this model,125,312,0.917,0.073,0.932,0.636,0.756,-32,114
   APOGEE_DR12,this model,250,312,0.942,0.041,0.920,0.958,0.939,-24,223
   APOGEE_DR12,all good,125,312,,,0.484,1.000,0.652,32,381
   APOGEE_DR12,all good,250,312,,,0.769,1.000,0.870,32,381
   APOGEE_DR17,this model,125,907,0.858,0.043,0.859,0.499,0.631,9,142
   APOGEE_DR17,this model,250,907,0.940,0.028,0.913,0.846,0.878,-17,235
   APOGEE_DR17,published,125,588,0.743,0.156,0.705,0.872,0.780,-35,191
   APOGEE_DR17,published,250,588,0.856,0.038,0.913,0.958,0.935,-33,235
   APOGEE_DR17,all good,125,907,,,0.473,1.000,0.642,7,1071
   APOGEE_DR17,all good,250,907,,,0.681,1.000,0.810,7,1071
   Bensby2014,this model,125,238,0.574,0.117,0.646,0.294,0.404,45,185
   Bensby2014,this model,250,238,0.826,0.018,0.939,0.986,0.962,-69,215
   Bensby2014,all good,125,238,,,0.601,1.000,0.751,-66,233
   Bensby2014,all good,250,238,,,0.920,1.000,0.958,-66,233
   CKS,this model,125,318,0.753,0.095,0.868,0.212,0.340,24,126
   CKS,this model,250,318,0.788,0.109,0.954,0.721,0.821,-39,204
   CKS,all good,125,318,,,0.491,1.000,0.658,-89,248
   CKS,all good,250,318,,,0.903,1.000,0.949,-89,248
   GALAH_DR3,this model,125,182,0.680,0.125,0.708,0.330,0.450,16,174
   GALAH_DR3,this model,250,182,0.756,0.053,0.906,0.948,0.927,-56,231
   GALAH_DR3,published,125,130,0.667,0.106,0.637,0.947,0.762,-76,220
   GALAH_DR3,published,250,130,0.743,0.099,0.892,0.973,0.930,-82,255
   GALAH_DR3,all good,125,182,,,0.566,1.000,0.723,-55,295
   GALAH_DR3,all good,250,182,,,0.841,1.000,0.913,-55,295
   GSP-Spec,this model,125,892,0.571,0.083,0.595,0.043,0.080,-68,215
   GSP-Spec,this model,250,892,0.677,0.038,0.899,0.960,0.928,-63,251
   GSP-Spec,all good,125,892,,,0.576,1.000,0.731,-59,292
   GSP-Spec,all good,250,892,,,0.863,1.000,0.927,-59,292
   Gaia-ESO_iDR4,this model,125,396,0.868,0.065,0.856,0.483,0.618,-15,135
   Gaia-ESO_iDR4,this model,250,396,0.911,0.034,0.942,0.887,0.914,-19,211
   Gaia-ESO_iDR4,published,125,388,0.761,0.155,0.716,0.709,0.712,-3,189
   Gaia-ESO_iDR4,published,250,388,0.888,0.100,0.939,0.810,0.870,-12,208
   Gaia-ESO_iDR4,all good,125,396,,,0.528,1.000,0.691,-35,455
   Gaia-ESO_iDR4,all good,250,396,,,0.785,1.000,0.880,-35,455
   HARPS-GTO,this model,125,785,0.754,0.037,0.889,0.502,0.642,-33,131
   HARPS-GTO,this model,250,785,0.915,0.017,0.974,0.999,0.986,-73,185
   HARPS-GTO,all good,125,785,,,0.690,1.000,0.817,-72,188
   HARPS-GTO,all good,250,785,,,0.969,1.000,0.984,-72,188
   Hypatia_PASTEL,this model,125,2289,0.798,0.099,0.902,0.393,0.548,-31,125
   Hypatia_PASTEL,this model,250,2289,0.933,0.040,0.981,0.978,0.979,-68,168
   Hypatia_PASTEL,all good,125,2289,,,0.699,1.000,0.823,-61,203
   Hypatia_PASTEL,all good,250,2289,,,0.934,1.000,0.966,-61,203
   LAMOST_LRS,this model,125,640,0.794,0.059,0.756,0.481,0.588,-50,177
   LAMOST_LRS,this model,250,640,0.867,0.043,0.913,0.755,0.827,-87,241
   LAMOST_LRS,published,125,614,0.569,0.080,0.473,0.627,0.539,-91,263
   LAMOST_LRS,published,250,614,0.657,0.167,0.800,0.803,0.801,-101,335
   LAMOST_LRS,all good,125,640,,,0.422,1.000,0.593,-91,400
   LAMOST_LRS,all good,250,640,,,0.759,1.000,0.863,-91,400
   LAMOST_MRS,this model,125,237,0.800,0.111,0.731,0.192,0.304,-16,176
   LAMOST_MRS,this model,250,237,0.841,0.092,0.929,0.603,0.732,-83,204
   LAMOST_MRS,published,125,232,0.573,0.085,0.482,0.568,0.522,-124,253
   LAMOST_MRS,published,250,232,0.639,0.174,0.758,0.847,0.800,-148,388
   LAMOST_MRS,all good,125,237,,,0.418,1.000,0.589,-125,416
   LAMOST_MRS,all good,250,237,,,0.734,1.000,0.847,-125,416
   SWEET-Cat,this model,125,326,0.758,0.109,0.770,0.497,0.604,-67,204
   SWEET-Cat,this model,250,326,0.751,0.063,0.909,0.935,0.922,-105,249
   SWEET-Cat,all good,125,326,,,0.475,1.000,0.644,-108,281
   SWEET-Cat,all good,250,326,,,0.856,1.000,0.922,-108,281
   SpecMatch-Emp_lib,this model,125,121,0.848,0.122,0.911,0.500,0.646,-24,93
   SpecMatch-Emp_lib,this model,250,121,0.972,0.056,0.971,0.944,0.957,-55,179
   SpecMatch-Emp_lib,all good,125,121,,,0.678,1.000,0.808,-66,264
   SpecMatch-Emp_lib,all good,250,121,,,0.884,1.000,0.939,-66,264
   gr8stars_PAWS,this model,125,820,0.628,0.077,0.742,0.047,0.088,-43,169
   gr8stars_PAWS,this model,250,820,0.625,0.024,0.929,0.970,0.949,-93,227
   gr8stars_PAWS,all good,125,820,,,0.600,1.000,0.750,-96,233
   gr8stars_PAWS,all good,250,820,,,0.923,1.000,0.960,-96,233

The corrected temperature
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,stars,miss,error_ratio,coverage,outliers
   APOGEE_DR12,this model,312,44,0.328,0.804,0.032
   APOGEE_DR12,survey held out,312,46,0.345,0.766,0.045
   APOGEE_DR17,this model,907,89,0.661,0.681,0.073
   APOGEE_DR17,survey held out,907,111,0.822,0.593,0.130
   Bensby2014,this model,238,73,0.728,0.601,0.046
   Bensby2014,survey held out,238,75,0.742,0.605,0.055
   CKS,this model,318,58,0.454,0.836,0.025
   CKS,survey held out,318,64,0.498,0.833,0.019
   GALAH_DR3,this model,182,54,0.509,0.731,0.104
   GALAH_DR3,survey held out,182,55,0.523,0.736,0.093
   GSP-Spec,this model,892,72,0.702,0.691,0.112
   GSP-Spec,survey held out,892,73,0.712,0.682,0.112
   Gaia-ESO_iDR4,this model,396,60,0.530,0.813,0.051
   Gaia-ESO_iDR4,survey held out,396,65,0.567,0.798,0.048
   HARPS-GTO,this model,785,39,0.448,0.837,0.011
   HARPS-GTO,survey held out,785,47,0.549,0.796,0.011
   Hypatia_PASTEL,this model,2289,33,0.365,0.882,0.015
   Hypatia_PASTEL,survey held out,2289,36,0.391,0.872,0.015
   LAMOST_LRS,this model,640,88,0.572,0.734,0.031
   LAMOST_LRS,survey held out,640,132,0.857,0.616,0.078
   LAMOST_MRS,this model,237,80,0.508,0.819,0.034
   LAMOST_MRS,survey held out,237,239,1.507,0.654,0.059
   SWEET-Cat,this model,326,52,0.398,0.730,0.067
   SWEET-Cat,survey held out,326,57,0.437,0.721,0.086
   SpecMatch-Emp_lib,this model,121,39,0.479,0.843,0.000
   SpecMatch-Emp_lib,survey held out,121,39,0.473,0.835,0.000
   gr8stars_PAWS,this model,820,60,0.558,0.718,0.054
   gr8stars_PAWS,survey held out,820,65,0.601,0.694,0.068

Survey offsets
~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   survey,stars,offset (K)
   APOGEE_DR12,312,+13
   APOGEE_DR17,907,+0
   Bensby2014,238,-10
   CKS,318,-47
   GALAH_DR3,182,+1
   GSP-Spec,892,-17
   Gaia-ESO_iDR4,396,+20
   HARPS-GTO,785,-4
   Hypatia_PASTEL,2289,+1
   LAMOST_LRS,640,+30
   LAMOST_MRS,237,+73
   SWEET-Cat,326,+31
   SpecMatch-Emp_lib,121,-10
   gr8stars_PAWS,820,+2
