.. Written by tools/build_teff_model.py for model bundled 3b85ddf3cbe6.

Stars with all 27 columns
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   this model,125,1829,0.791,0.031,0.789,0.391,0.523,-16,172
   this model,250,1829,0.861,0.033,0.926,0.771,0.842,-47,225
   published,125,1829,0.666,0.081,0.619,0.745,0.676,-56,221
   published,250,1829,0.766,0.083,0.872,0.869,0.870,-66,270
   all good,125,1829,,,0.518,1.000,0.683,-62,369
   all good,250,1829,,,0.808,1.000,0.894,-62,369

The same stars, under other conditions
~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   seed 1,125,1829,0.790,0.037,0.800,0.377,0.512,-14,161
   seed 1,250,1829,0.862,0.027,0.929,0.766,0.840,-47,224
   seed 2,125,1829,0.787,0.032,0.793,0.377,0.511,-23,164
   seed 2,250,1829,0.856,0.021,0.931,0.770,0.843,-48,218
   survey held out,125,1829,0.716,0.067,0.710,0.346,0.465,-27,204
   survey held out,250,1829,0.795,0.049,0.898,0.761,0.824,-65,251
   20% parallax noise,125,1829,0.737,0.061,0.722,0.345,0.467,-32,192
   20% parallax noise,250,1829,0.810,0.036,0.915,0.705,0.797,-54,235
   atmosphere columns,125,1829,0.775,0.032,0.827,0.319,0.460,-30,147
   atmosphere columns,250,1829,0.847,0.031,0.929,0.754,0.832,-51,223
   sky columns,125,1829,0.723,0.035,0.699,0.108,0.186,-38,195
   sky columns,250,1829,0.766,0.025,0.925,0.582,0.715,-44,224
   core columns,125,1829,0.633,0.103,0.806,0.083,0.151,11,156
   core columns,250,1829,0.611,0.115,0.914,0.310,0.463,-34,229

By kind of star
~~~~~~~~~~~~~~~

The published models need all 27 columns, so they have fewer stars, or no line.

.. csv-table::
   :header-rows: 1

   sample,model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   all,this model,125,6513,0.755,0.049,0.817,0.364,0.504,2,162
   all,this model,250,6513,0.886,0.010,0.950,0.913,0.931,-61,202
   all,core columns,125,6513,0.679,0.074,0.779,0.314,0.447,-7,174
   all,core columns,250,6513,0.805,0.045,0.952,0.756,0.843,-60,201
   all,published,125,1829,0.666,0.081,0.619,0.745,0.676,-56,221
   all,published,250,1829,0.766,0.083,0.872,0.869,0.870,-66,270
   all,all good,125,6513,,,0.600,1.000,0.750,-60,274
   all,all good,250,6513,,,0.879,1.000,0.935,-60,274
   no weak references,this model,125,4224,0.764,0.023,0.791,0.383,0.516,-5,173
   no weak references,this model,250,4224,0.860,0.017,0.933,0.871,0.901,-56,218
   no weak references,core columns,125,4224,0.673,0.106,0.774,0.258,0.387,-10,181
   no weak references,core columns,250,4224,0.744,0.070,0.935,0.631,0.753,-53,215
   no weak references,published,125,1818,0.666,0.081,0.620,0.745,0.677,-56,219
   no weak references,published,250,1818,0.765,0.084,0.873,0.868,0.871,-66,267
   no weak references,all good,125,4224,,,0.546,1.000,0.706,-60,312
   no weak references,all good,250,4224,,,0.848,1.000,0.918,-60,312
   giants,this model,125,1207,0.870,0.071,0.849,0.713,0.775,24,148
   giants,this model,250,1207,0.967,0.060,0.955,0.972,0.963,8,207
   giants,core columns,125,1207,0.814,0.192,0.767,0.817,0.791,24,184
   giants,core columns,250,1207,0.928,0.104,0.930,0.957,0.943,14,225
   giants,published,125,43,0.787,0.141,0.621,0.900,0.735,-88,193
   giants,published,250,43,0.849,0.081,0.946,0.972,0.959,-78,200
   giants,all good,125,1207,,,0.567,1.000,0.723,37,371
   giants,all good,250,1207,,,0.827,1.000,0.905,37,371
   bright (G < 9),this model,125,3618,0.742,0.072,0.861,0.350,0.498,7,143
   bright (G < 9),this model,250,3618,0.913,0.022,0.969,0.983,0.976,-72,190
   bright (G < 9),core columns,125,3618,0.669,0.072,0.787,0.418,0.546,-11,169
   bright (G < 9),core columns,250,3618,0.874,0.040,0.963,0.976,0.969,-71,194
   bright (G < 9),all good,125,3618,,,0.651,1.000,0.789,-66,225
   bright (G < 9),all good,250,3618,,,0.918,1.000,0.957,-66,225

By survey
~~~~~~~~~

The published models need all 27 columns, so they have fewer stars, or no line.

.. csv-table::
   :header-rows: 1

   sample,model,threshold,stars,auc,calibration,precision,recall,f1,median,p90
   APOGEE_DR12,this model,125,312,0.878,0.121,0.812,0.715,0.761,-1,162
   APOGEE_DR12,this model,250,312,0.945,0.120,0.885,0.963,0.922,-19,265
   APOGEE_DR12,all good,125,312,,,0.484,1.000,0.652,32,381
   APOGEE_DR12,all good,250,312,,,0.769,1.000,0.870,32,381
   APOGEE_DR17,this model,125,618,0.766,0.095,0.860,0.481,0.617,8,136
   APOGEE_DR17,this model,250,618,0.858,0.050,0.942,0.840,0.888,-17,213
   APOGEE_DR17,published,125,550,0.705,0.147,0.715,0.872,0.786,-38,185
   APOGEE_DR17,published,250,550,0.849,0.034,0.927,0.965,0.946,-34,223
   APOGEE_DR17,all good,125,618,,,0.623,1.000,0.768,-29,262
   APOGEE_DR17,all good,250,618,,,0.880,1.000,0.936,-29,262
   Bensby2014,this model,125,238,0.555,0.157,0.680,0.238,0.352,73,169
   Bensby2014,this model,250,238,0.821,0.029,0.948,0.991,0.969,-71,211
   Bensby2014,all good,125,238,,,0.601,1.000,0.751,-66,233
   Bensby2014,all good,250,238,,,0.920,1.000,0.958,-66,233
   CKS,this model,125,284,0.734,0.105,0.675,0.394,0.498,-6,199
   CKS,this model,250,284,0.770,0.043,0.930,0.886,0.908,-73,227
   CKS,all good,125,284,,,0.465,1.000,0.635,-94,250
   CKS,all good,250,284,,,0.898,1.000,0.946,-94,250
   GALAH_DR3,this model,125,127,0.568,0.242,0.600,0.156,0.247,99,183
   GALAH_DR3,this model,250,127,0.805,0.117,0.963,0.699,0.810,-16,182
   GALAH_DR3,published,125,76,0.626,0.123,0.676,0.960,0.793,-72,181
   GALAH_DR3,published,250,76,0.837,0.042,0.958,0.958,0.958,-72,181
   GALAH_DR3,all good,125,127,,,0.606,1.000,0.755,-40,276
   GALAH_DR3,all good,250,127,,,0.890,1.000,0.942,-40,276
   Gaia-ESO_iDR4,this model,125,396,0.840,0.084,0.787,0.354,0.488,-15,170
   Gaia-ESO_iDR4,this model,250,396,0.875,0.045,0.909,0.768,0.833,-36,239
   Gaia-ESO_iDR4,published,125,388,0.761,0.155,0.716,0.709,0.712,-3,189
   Gaia-ESO_iDR4,published,250,388,0.888,0.100,0.939,0.810,0.870,-12,208
   Gaia-ESO_iDR4,all good,125,396,,,0.528,1.000,0.691,-35,455
   Gaia-ESO_iDR4,all good,250,396,,,0.785,1.000,0.880,-35,455
   HARPS-GTO,this model,125,785,0.766,0.074,0.927,0.351,0.509,-8,103
   HARPS-GTO,this model,250,785,0.920,0.015,0.972,0.999,0.985,-72,186
   HARPS-GTO,all good,125,785,,,0.690,1.000,0.817,-72,188
   HARPS-GTO,all good,250,785,,,0.969,1.000,0.984,-72,188
   Hypatia_PASTEL,this model,125,2289,0.721,0.101,0.862,0.336,0.484,13,141
   Hypatia_PASTEL,this model,250,2289,0.919,0.026,0.978,0.982,0.980,-67,172
   Hypatia_PASTEL,all good,125,2289,,,0.699,1.000,0.823,-61,203
   Hypatia_PASTEL,all good,250,2289,,,0.934,1.000,0.966,-61,203
   LAMOST_LRS,this model,125,590,0.802,0.058,0.717,0.409,0.521,-56,182
   LAMOST_LRS,this model,250,590,0.873,0.036,0.930,0.756,0.834,-85,229
   LAMOST_LRS,published,125,564,0.562,0.070,0.477,0.619,0.539,-96,259
   LAMOST_LRS,published,250,564,0.680,0.167,0.810,0.795,0.803,-108,328
   LAMOST_LRS,all good,125,590,,,0.431,1.000,0.602,-92,400
   LAMOST_LRS,all good,250,590,,,0.769,1.000,0.870,-92,400
   LAMOST_MRS,this model,125,237,0.801,0.116,0.750,0.121,0.209,-27,210
   LAMOST_MRS,this model,250,237,0.827,0.080,0.901,0.626,0.739,-88,237
   LAMOST_MRS,published,125,232,0.573,0.085,0.482,0.568,0.522,-124,253
   LAMOST_MRS,published,250,232,0.639,0.174,0.758,0.847,0.800,-148,388
   LAMOST_MRS,all good,125,237,,,0.418,1.000,0.589,-125,416
   LAMOST_MRS,all good,250,237,,,0.734,1.000,0.847,-125,416
   PASTEL,this model,125,33,0.848,0.175,0.857,0.400,0.545,65,128
   PASTEL,this model,250,33,0.868,0.132,0.909,0.588,0.714,41,171
   PASTEL,all good,125,33,,,0.455,1.000,0.625,-64,1951
   PASTEL,all good,250,33,,,0.515,1.000,0.680,-64,1951
   SWEET-Cat,this model,125,290,0.763,0.099,0.789,0.429,0.556,-30,197
   SWEET-Cat,this model,250,290,0.785,0.076,0.906,0.956,0.930,-101,249
   SWEET-Cat,all good,125,290,,,0.483,1.000,0.651,-102,271
   SWEET-Cat,all good,250,290,,,0.866,1.000,0.928,-102,271
   SpecMatch-Emp_lib,this model,125,121,0.751,0.155,0.871,0.329,0.478,-0,126
   SpecMatch-Emp_lib,this model,250,121,0.941,0.033,0.969,0.888,0.927,-49,177
   SpecMatch-Emp_lib,all good,125,121,,,0.678,1.000,0.808,-66,264
   SpecMatch-Emp_lib,all good,250,121,,,0.884,1.000,0.939,-66,264

The corrected temperature
~~~~~~~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   sample,model,stars,in domain,error ratio,coverage,"ratio, on scale","coverage, on scale"
   all 27 columns,this model,1829,0.947,0.617,0.699,0.672,0.716
   all 27 columns,seed 1,1829,0.947,0.626,0.687,0.667,0.706
   all 27 columns,seed 2,1829,0.947,0.629,0.692,0.654,0.713
   all 27 columns,survey held out,1829,0.963,0.827,0.532,0.827,0.532
   all 27 columns,20% parallax noise,1829,0.920,0.739,0.640,0.779,0.656
   all 27 columns,atmosphere columns,1829,0.949,0.663,0.687,0.705,0.693
   all 27 columns,sky columns,1829,0.952,0.735,0.675,0.787,0.682
   all 27 columns,core columns,1829,0.970,0.991,0.609,1.083,0.612
   all,this model,6513,0.979,0.471,0.703,0.419,0.719
   all,core columns,6513,0.985,0.547,0.682,0.500,0.691
   no weak references,this model,4224,0.969,0.528,0.664,0.507,0.681
   no weak references,core columns,4224,0.979,0.665,0.630,0.664,0.635
   giants,this model,1207,0.988,0.327,0.732,0.332,0.732
   giants,core columns,1207,0.988,0.358,0.730,0.366,0.725
   bright (G < 9),this model,3618,0.994,0.378,0.733,0.327,0.745
   bright (G < 9),core columns,3618,0.994,0.399,0.739,0.348,0.749
   APOGEE_DR12,this model,312,1.000,0.324,0.615,0.329,0.628
   APOGEE_DR17,this model,618,0.968,0.649,0.730,0.649,0.730
   Bensby2014,this model,238,1.000,0.719,0.492,0.572,0.538
   CKS,this model,284,0.993,0.429,0.665,0.398,0.687
   GALAH_DR3,this model,127,0.992,0.710,0.638,0.710,0.638
   Gaia-ESO_iDR4,this model,396,0.856,0.602,0.717,0.587,0.732
   HARPS-GTO,this model,785,1.000,0.436,0.712,0.351,0.726
   Hypatia_PASTEL,this model,2289,0.997,0.377,0.776,0.310,0.789
   LAMOST_LRS,this model,590,0.963,0.569,0.653,0.606,0.732
   LAMOST_MRS,this model,237,0.992,0.650,0.679,0.960,0.595
   PASTEL,this model,33,0.818,0.513,0.606,0.491,0.606
   SWEET-Cat,this model,290,0.993,0.351,0.648,0.419,0.655
   SpecMatch-Emp_lib,this model,121,0.983,0.525,0.686,0.435,0.702

Survey offsets
~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   survey,stars,offset (K)
   APOGEE_DR12,312,+8
   APOGEE_DR17,618,+0
   Bensby2014,238,-24
   CKS,284,-19
   GALAH_DR3,127,-48
   Gaia-ESO_iDR4,396,+6
   HARPS-GTO,785,-21
   Hypatia_PASTEL,2289,-18
   LAMOST_LRS,590,+57
   LAMOST_MRS,237,+116
   SWEET-Cat,290,+27
   SpecMatch-Emp_lib,121,-20

Reach of the domain
~~~~~~~~~~~~~~~~~~~

.. csv-table::
   :header-rows: 1

   rows with a temperature,number,in domain,"outside, rejected","of those, published model agrees",in published models' ranges
   ordinary DR3 rows,323,18.3%,1.2%,4 of 4,9.3%
   "ordinary, G < 17",89,49.4%,1.1%,1 of 1,33.7%
   clusters,49801,78.9%,0.7%,346 of 346,59.0%
   peculiar,2179,31.1%,10.9%,238 of 238,66.8%
