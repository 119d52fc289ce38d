.. Written by tools/build_teff_model.py for model bundled 743c94543359.

Stars with all 27 columns
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   this model,125,1829,0.794,0.037,0.807,0.365,0.503,-15,157
   this model,250,1829,0.867,0.035,0.934,0.781,0.851,-51,214
   published,125,1829,0.666,0.081,0.619,0.745,0.676,-56,221
   published,250,1829,0.766,0.083,0.872,0.869,0.870,-66,270
   all good,125,1829,,,0.518,1.000,0.683,-62,369
   all good,250,1829,,,0.808,1.000,0.894,-62,369

The same stars, under other conditions
~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   seed 1,125,1829,0.792,0.029,0.828,0.366,0.508,-12,147
   seed 1,250,1829,0.868,0.033,0.936,0.785,0.854,-52,212
   seed 2,125,1829,0.791,0.039,0.820,0.335,0.476,-17,145
   seed 2,250,1829,0.865,0.034,0.937,0.775,0.848,-54,211
   no student,125,1829,0.791,0.031,0.819,0.287,0.425,-8,155
   no student,250,1829,0.861,0.033,0.935,0.735,0.823,-45,214
   survey held out,125,1829,0.720,0.067,0.701,0.385,0.497,-38,200
   survey held out,250,1829,0.816,0.037,0.898,0.787,0.839,-70,251
   20% parallax noise,125,1829,0.741,0.043,0.742,0.325,0.452,-31,180
   20% parallax noise,250,1829,0.825,0.038,0.923,0.719,0.809,-56,228
   30% parallax noise,125,1829,0.721,0.058,0.706,0.296,0.418,-35,205
   30% parallax noise,250,1829,0.808,0.045,0.918,0.689,0.787,-58,230
   atmosphere columns,125,1829,0.780,0.030,0.833,0.253,0.388,-27,145
   atmosphere columns,250,1829,0.850,0.035,0.929,0.746,0.828,-55,220
   sky columns,125,1829,0.733,0.033,0.733,0.093,0.165,-30,184
   sky columns,250,1829,0.771,0.027,0.922,0.593,0.722,-48,229
   core columns,125,1829,0.648,0.083,0.781,0.086,0.156,23,166
   core columns,250,1829,0.660,0.090,0.901,0.466,0.614,-43,250

By kind of star
~~~~~~~~~~~~~~~

The published models need all 27 columns, so they have fewer stars, or no line.

.. csv-table::
   :header-rows: 1

   sample,model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   all,this model,125,6513,0.757,0.045,0.826,0.347,0.488,4,157
   all,this model,250,6513,0.890,0.008,0.952,0.919,0.935,-62,202
   all,core columns,125,6513,0.686,0.062,0.797,0.284,0.419,-6,166
   all,core columns,250,6513,0.820,0.035,0.944,0.824,0.880,-62,206
   all,published,125,1829,0.666,0.081,0.619,0.745,0.676,-56,221
   all,published,250,1829,0.766,0.083,0.872,0.869,0.870,-66,270
   all,all good,125,6513,,,0.600,1.000,0.750,-60,274
   all,all good,250,6513,,,0.879,1.000,0.935,-60,274
   no weak references,this model,125,4224,0.766,0.018,0.798,0.362,0.499,-1,170
   no weak references,this model,250,4224,0.865,0.014,0.936,0.878,0.906,-58,215
   no weak references,core columns,125,4224,0.680,0.094,0.789,0.241,0.369,-3,174
   no weak references,core columns,250,4224,0.769,0.056,0.922,0.730,0.815,-57,228
   no weak references,published,125,1818,0.666,0.081,0.620,0.745,0.677,-56,219
   no weak references,published,250,1818,0.765,0.084,0.873,0.868,0.871,-66,267
   no weak references,all good,125,4224,,,0.546,1.000,0.706,-60,312
   no weak references,all good,250,4224,,,0.848,1.000,0.918,-60,312
   giants,this model,125,1207,0.876,0.066,0.861,0.690,0.766,24,141
   giants,this model,250,1207,0.967,0.053,0.955,0.972,0.963,8,207
   giants,core columns,125,1207,0.809,0.150,0.804,0.713,0.756,21,164
   giants,core columns,250,1207,0.909,0.081,0.936,0.920,0.928,11,218
   giants,published,125,43,0.787,0.141,0.621,0.900,0.735,-88,193
   giants,published,250,43,0.849,0.081,0.946,0.972,0.959,-78,200
   giants,all good,125,1207,,,0.567,1.000,0.723,37,371
   giants,all good,250,1207,,,0.827,1.000,0.905,37,371
   bright (G < 9),this model,125,3618,0.745,0.070,0.867,0.336,0.485,9,141
   bright (G < 9),this model,250,3618,0.915,0.022,0.968,0.986,0.977,-71,191
   bright (G < 9),core columns,125,3618,0.684,0.060,0.817,0.373,0.512,-11,158
   bright (G < 9),core columns,250,3618,0.884,0.034,0.961,0.984,0.973,-71,193
   bright (G < 9),all good,125,3618,,,0.651,1.000,0.789,-66,225
   bright (G < 9),all good,250,3618,,,0.918,1.000,0.957,-66,225

The corrected temperature
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,stars,in domain,error ratio,coverage,"ratio, on scale","coverage, on scale"
   all 27 columns,this model,1829,0.947,0.617,0.742,0.672,0.755
   all 27 columns,seed 1,1829,0.947,0.626,0.728,0.667,0.755
   all 27 columns,seed 2,1829,0.947,0.629,0.722,0.654,0.746
   all 27 columns,no student,1829,0.947,0.617,0.742,0.672,0.755
   all 27 columns,survey held out,1829,0.963,0.827,0.572,0.827,0.572
   all 27 columns,20% parallax noise,1829,0.920,0.739,0.666,0.779,0.689
   all 27 columns,30% parallax noise,1829,0.893,0.786,0.638,0.852,0.650
   all 27 columns,atmosphere columns,1829,0.949,0.663,0.716,0.705,0.728
   all 27 columns,sky columns,1829,0.952,0.735,0.699,0.787,0.705
   all 27 columns,core columns,1829,0.970,0.991,0.633,1.083,0.635
   all,this model,6513,0.979,0.471,0.722,0.419,0.735
   all,core columns,6513,0.985,0.547,0.692,0.500,0.704
   no weak references,this model,4224,0.969,0.528,0.690,0.507,0.705
   no weak references,core columns,4224,0.979,0.665,0.646,0.664,0.652
   giants,this model,1207,0.988,0.327,0.746,0.332,0.739
   giants,core columns,1207,0.988,0.358,0.741,0.366,0.742
   bright (G < 9),this model,3618,0.994,0.378,0.737,0.327,0.747
   bright (G < 9),core columns,3618,0.994,0.399,0.741,0.348,0.753

Reach of the domain
~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   rows with a temperature,number,in domain,"outside, rejected","of those, published model agrees",in published models' ranges
   ordinary DR3 rows,323,18.3%,1.2%,4 of 4,9.3%
   "ordinary, G < 17",89,49.4%,1.1%,1 of 1,33.7%
   clusters,49801,78.9%,0.7%,346 of 346,59.0%
   peculiar,2179,31.1%,10.9%,238 of 238,66.8%
