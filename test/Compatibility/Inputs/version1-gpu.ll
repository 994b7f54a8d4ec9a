; Code for version 1 of the C ABI and the GPU emulator. It gives row i of x @ y.
; ModuleID = 'autodiff'
source_filename = "autodiff"

@runtime.data.9 = private constant [15 x i64] [i64 3, i64 1, i64 8, i64 2, i64 -9223372036854775808, i64 -9223372036854775808, i64 8, i64 2, i64 -9223372036854775808, i64 -9223372036854775808, i64 4, i64 0, i64 8, i64 1, i64 -9223372036854775808]
@runtime.data.8 = private constant [74 x i8] c"sum.mlir:3:8\00'autodiff.gather' op index {} is out of range for extent {}\00\00"
@runtime.data.7 = private constant [9 x i8] c"kernel_1\00"
@runtime.data.6 = private constant [13 x i8] c"sum.mlir:3:8\00"
@runtime.data.5 = private constant [9 x i8] c"kernel_0\00"
@runtime.data.4 = private constant [45 x i8] c"an integer division is by zero, or overflows\00"
@runtime.data.3 = private constant [98 x i8] c"'autodiff.matmul' op cannot multiply shapes [{}, {}] and [{}, {}]: inner extents {} and {} differ\00"
@runtime.data.2 = private constant [13 x i8] c"sum.mlir:2:8\00"
@runtime.data.1 = private constant [13 x i8] c"sum.mlir:1:1\00"
@kernels.image = private constant [7249 x i8] c"oC`[-\B6\F8\D5@\1C\00\00\00\00\00\00BC\C0\DE5\14\00\00\05\00\00\00b\0C0$JY\BE\A6m\FB\B5\CF\0BQ\80L\01\00\00\00!\0C\00\00]\06\00\00\0B\02!\00\02\00\00\00\22\00\00\00\07\81#\91A\C8\04I\06\1029\92\01\84\0C%\05\08\19\1E\04\8Bb\80\14E\02B\92\0BB\A4\102\148\08\18K\0A2R\88H\B0d!C\86\88\04G\1C2B$q\C8\08\11$)@\86\8C\10K\012d\84\08\92\1C #E\88\E5\00\19)B\04\19*(*\90Q\\ #\B9@\86\0C\19\C3\07\CB\15\19R\8C\8C$\07\192b,9\C8\90\11#\C8\12\88\0E\1D:dDG\C8\10\22CF\02\19\1A\00\89 \00\00\18\00\00\00\22f\04\10\B2B\82I\11RB\82I\91q\C2PH\0A\09&E\C6\05BR&\08\A8\C9\82a\08 !\11\02\8D\00\CC\11\80Bi\C8(\A5\94R\CA(c\CC\11\04e!\A3\94rJ)c\CC\11\80A\09R\19J)E \A9\10!\84P\022\10\90\01\C5\14c\14\08\CD0F\99\02\00\00Q\18\00\000\00\00\00\1B\B0\E0\FF\FF\FF\FF\07\C2\1D\EC\C1\1E\DA\C1\0D\DA!\1C\F0\C1\1D\E8!\1D\C8\01\90\83:\B0\036\88\036\88\03`C$\FC\FF\FF\FF\FF\00\9C\02\E0\07\C0\1F\00\12P\07@\1F\04\B6\00\82 \08\82 \08\82\A0\B0!\19\00\80\14\0E^\00\03\C0\FF\FF\FF\FF\87\0D\09\01\00\A4p\F0\02\18\00 (l\98\8A\FF\FF\FF\FF\1F\80S\00\D2\01\F0\03\E0\0F\00\09\A8\03\A0\0F\02[\00A\10\04A\10\04AP\D8\80\18\FF\FF\FF\FF?\00k\00\9C\02 m0\8E\FF\FF\FF\FF\1F\80S\00\A4\0D\0B\F2\FF\FF\FF\FF\03\B0\06@\04H\81-\B0 \08\82 \08\82 (l8\12\E0\E0\050\00@\08I\18\00\00\06\00\00\00\13\82`\82 \0C\13\04\81\98\10\14\13\02cBpL\08\90\09A\02\00\13&w\B0\07x\A0\07|\B0\03:h\03w\B0\87t \87t\08\876\18\87z \87p\D8\B0\07\E5\D0\06\F0`\07z0\07r\A0\07s \07m\90\0Ev@\07z`\07t\D0\06\E9\10\07r\80\07z\10\07r\80\07m\90\0ErP\07v\A0\07rP\07v\D0\06\F6\10\07v\A0\07q`\07m`\0Fs \07z0\07r\D0\06\EE\10\07v\A0\07s \07z`\07t\A0\F4\80\10!\11d\C8H\09\10@#\84a\A3\B2|\CD\0E\01\16B\98Lg\A0\16b\07\05<\82\03\0D\00\00\00\00\00\00@\F0\00\00\B0\83z\1E\C1\81\06\00\00\00\00\00\00 x\00\00\18Ry\88q\0A\00\10\00\00\00\00\00\00\00\00\00<\C0\90\CA\0C\10\E4\14\00 \00\00\00\00\00\00\00\00\00x\80!\95\1B|\0A\10\00\02\00\00\00\00\00\00\00\00\C0\03\0C\A9Z\A1S\80\00\18\00\00\00\00\00\00\00\00\00\1E`H\A5\0E\CD\02\04\00\01\00\00\00\00\00\00\00\00\F0\00C\AA{0\03\06\08\80\02\00\00\00\00\00\00\00\00\E0\01\86T=\C14@\00\10\00\00\00\00\00\00\00\00\00\0F0\A4J\8Bf\01\02\80\00\00\00\00\00\00\00\00\00x\80!\95]L\0E\10\00\06\00\00\00\00\00\00\00\00\C0\03\0C\A9R\C3q\80\008\00\00\00\00\00\00\00\00\00\1E@b\83@\E10\03\00\80,\10\00\07\00\00\002\1E\98\14\19\11L\90\8C\09&G\C6\04CJEP\06#\00$f\00\00\00\00\00\B1\18\00\00\E4\00\00\003\08\80\1C\C4\E1\1Cf\14\01=\88C8\84\C3\8CB\80\07yx\07s\98q\0C\E6\00\0F\ED\10\0E\F4\80\0E3\0CB\1E\C2\C1\1D\CE\A1\1Cf0\05=\88C8\84\83\1B\CC\03=\C8C=\8C\03=\CCx\8Ctp\07{\08\07yH\87pp\07zp\03vx\87p \87\19\CC\11\0E\EC\90\0E\E10\0Fn0\0F\E3\F0\0E\F0P\0E3\10\C4\1D\DE!\1C\D8!\1D\C2a\1Ef0\89;\BC\83;\D0C9\B4\03<\BC\83<\84\03;\CC\F0\14v`\07{h\077h\87rh\077\80\87p\90\87p`\07v(\07v\F8\05vx\87w\80\87_\08\87q\18\87r\98\87y\98\81,\EE\F0\0E\EE\E0\0E\F5\C0\0E\EC0\03b\C8\A1\1C\E4\A1\1C\CC\A1\1C\E4\A1\1C\DCa\1C\CA!\1C\C4\81\1D\CAa\06\D6\90C9\C8C9\98C9\C8C9\B8\C38\94C8\88\03;\94\C3/\BC\83<\FC\82;\D4\03;\B0\C3\0C\C7i\87pX\87rp\83th\07x`\87t\18\87t\A0\87\19\CES\0F\EE\00\0F\F2P\0E\E4\90\0E\E3@\0F\E1 \0E\ECP\0E3 (\1D\DC\C1\1E\C2A\1E\D2!\1C\DC\81\1E\DC\E0\1C\E4\E1\1D\EA\01\1Ef\18Q8\B0C:\9C\83;\CCP$v`\07{h\077`\87wx\07x\98QL\F4\90\0F\F0P\0E3\1Ej\1E\CAa\1C\E8!\1D\DE\C1\1D~\01\1E\E4\A1\1C\CC!\1D\F0a\06T\85\838\CC\C3;\B0C=\D0C9\FC\C2<\E4C;\88\C3;\B0\C3\8C\C5\0A\87y\98\87w\18\87t\08\07z(\07r\98\81\\\E3\10\0E\EC\C0\0E\E5P\0E\F30#\C1\D2A\1E\E4\E1\17\D8\E1\1D\DE\01\1EfH\19;\B0\83=\B4\83\1B\84\C38\8CC9\CC\C3<\B8\C19\C8\C3;\D4\03<\CCH\B4q\08\07v`\07q\08\87qX\87\19\DB\C6\0E\EC`\0F\ED\E0\06\F0 \0F\E50\0F\E5 \0F\F6P\0En\10\0E\E30\0E\E50\0F\F3\E0\06\E9\E0\0E\E4P\0E\F80#\E2\ECa\1C\C2\81\1D\D8\E1\17\EC!\1D\E6!\1D\C4!\1D\D8!\1D\E8!\1Ff \9D;\BCC=\B8\039\94\839\CCX\BCpp\07wx\07z\08\07zH\87wp\87\19\CB\E7\0E\EF0\0F\E1\E0\0E\E9@\0F\E9\A0\0F\E50\C3\01\03s\A8\07w\18\87_\98\87pp\87t\A0\87t\D0\87r\98\81\84A9\E0\C38\B0C=\90C9\CC@\C4\A0\1D\CA\A1\1D\E0A\1E\DE\C1\1Cf$c0\0E\E1\C0\0E\EC0\0F\E9@\0F\E50C!\83u\18\07sH\87_\A0\87|\80\87r\98\B1\94\01<\8C\C3<\94\C38\D0C:\BC\83;\CC\C3\8C\C5\0CH!\15Ba\1E\E6!\1D\CE\C1\1DR\81\14fLg0\0E\EF \0F\EF\E0\06\EFP\0F\F40\0F\E9@\0E\E5\E0\06\E6 \0F\E1\D0\0E\E50\A3@\83vh\07y\08\87\19R\1A\B8\C3;\84\03;\A4C8\CC\83\1B\84\039\90\83<\CC\03<\84\C38\94\C3\0CF\0D\C6!\1C\D8\81\1D\CA\A1\1C~\81\1E\F2\01\1E\CAa\C6\B1\06\EE\F0\0E\E6 \0F\E5P\0E3\126\18\87p\80\07z\A8\07y(\87y\98\C1\B4A8\B0\03;\BC\C38\FC\02=\BC\C3:\94\83;\CCh\DC \1D\DA\01\1E\D8!\1D\C6!\1D\E8\C1\0D\E4\A1\1C\CCa\C6\F1\06\F3 \0F\E3\C0\0E\EF0\0E\00\00\00y \00\00/\00\00\00\92\1EH C\88\0C\19\09dd\C8\C9 \81\8C\042FFF\13\81B\A0\90\F1\C4\C8\089B\86\8C\A2@\88\02\00\00\12\1B\00\00Debug Info Versionclang version 3.8.0 (tags/RELEASE_380/final)\00\00#\08\093\82\904#\08\893\C30\04\C4\0C\810\830\142\12\98\A0\8C\D8\D8\EC\DA\\\DA\DE\C8\EA\D8\CA\\\CC\D8\C2\CE\E6F\09\8AT\D8\D8\EC\DA\\\D2\C8\CA\DC\E8F\09\8Ct\DC\EC\EC\DA\D2\E4\\\EC\CA\E4\E6\D2\DE\DCF\09\0E\00\00\A9\18\00\007\00\00\00\0B\0Ar(\87w\80\07zXp\98C=\B8\C38\B0C9\D0\C3\82\E6\1C\C6\A1\0D\E8A\1E\C2\C1\1D\E6!\1D\E8!\1D\DE\C1\1D\164\E3`\0E\E7P\0F\E1 \0F\E4@\0F\E1 \0F\E7P\0E\F4\B0\80\81\07y(\87p`\07vx\87q\08\07z(\07rXp\9C\C38\B4\01;\A4\83=\94\C3\02k\1C\D8!\1C\DC\E1\1C\DC \1C\E4a\1C\DC \1C\E8\81\1E\C2a\1C\D0\A1\1C\C8a\1C\C2\81\1D\D8a\C1\01\0F\F4 \0F\E1P\0F\F4\80\0E\0B\88u\18\07sH\87\05\CF8\BC\83;\D8C9\C8\C39\94\83;\8CC9\8C\03=\C8\03;,(\C2\81\1D\D2\E1\1C\DCa\C1D\0E\E5\10\0E\E3@\0F\E9`\0F\E1@\0F\E9\F0\0E\EE\D0\06\F3\90\0F\ED \0E\EF\C0\0E\00\00\00\00\D1\10\00\00\06\00\00\00\07\CC<\A4\83;\9C\03;\94\03=\A0\83<\94C8\90\C3\01\00\00\00a(\00\00_\03\00\00#\08N!,\10\00\00\0C\00\00\00TF\00J\A0\00\01\01\01\01\01\01\03\0A\A4\04\03\0A0\A0\80\0A\AC\00\09\0A\10\A1\00\19(\8C\00\D00\06\00\C6 \80\E2h\00\C9\D1\00\00\00c\1B\84\08\18\DB\10H\C1\D8\86@\12\C6F\04\D1\00\8C\8D\08&\02\18\DBpX\C0\D8\86\E0\0A\C66\04\9706\22\B0\06`lD\80\11\C0\D8\06f\03\C66\04\\0\B6!\E0\84\B1\11\C16\00c#\82\8E\00\C66D`\00\8Cm\08\C2 \18\DB\10\84\8106\22\00\83\01\18\1B\11\88\01\01\8Cm\B0\CA\00\18\DB\10\98A0\B6!0\03alDP\06\0306\228\03\02\18\DB\B0\A9\010\B6!X\83`lC\B0\06\C2\D8\88@\0D\06`lD\C0\06\040\B6\01\0C\DE\00\18\DB\10\C0A0\B6!\80\03alD\F0\06\0306\22\88\03\02\18\DBP\06t\00\8Cm\08\EA \18\DB\10\D4\8106\22\A0\83\01\18\1B\11\D8\01\01\8CmP\83<\00\C66\04z\10\8Cm\08\F4@\18\1B\11\E4\C1\00\8C\8D\08\F6\80\00\C66\BC\81\1F\00c\1B\82?\08\C66\04\7F \8C\8D\08\FC`\00\C6F\04\A0@\00c\1B\E8`\14\80\B1\0D\01)\04c\1B\02R\10\C6F\04\A30\00c#\82R \80\B1\0Dy\80\0A\C0\D8\86 \15\82\B1\0DA*\08c#\02T\18\80\B1\11\81*\10\C0\D8\06?h\05`lC\E0\0A\C1\D8\86\C0\15\84\B1\11A+\0C\C0\D8\88\E0\15\08`l\C3(\C8\020\B6!\98\85`lC0\0B\C2\D8\88@\16\06`lD@\0B\040\B6\01\15n\01\18\DB\10\E0B0\B6!\C0\05alDp\0B\0306\22\C8\05\02\18\DB\D0\0A\BC\00\8Cm\08z!\18\DB\10\F4\8206\22\E0\85\01\18\1B\11\F8\02\01\8Cm\90\05q\00\C66\04\E3\10\8Cm\08\C4A\18\1B\11\84\C3\00\8C\8D\08\C6\81\00\C66\DC\C29\00c\1B\02t\08\C66\04\E7 \8C\8D\08\CCa\00\C6F\04\E8@\00c\1Bx\81\1D\80\B1\0DA;\04c\1B\02v\10\C6F\04\EB0\00c#\82v \80\B1\0D\E1\10\0F\C0\D8\86@\1E\82\B1\0DA<\08c#\02x\18\80\B1\11\81<\10\C0\D8\06s\C0\07`lC\90\0F\C1\D8\86\C0\1E\84\B1\11A=\0C\C0\D8\88\E0\1E\08`l\C3:\F4\030\B6!\F0\87`lC\B0\0F\C2\D8\88@\1F\06`lD\C0\0F\040\B6\01\1ED\02\18\DB\10\8CD0\B6!\00\09alD\F0\0F\0306\22\08\09\02\18\DBP\0F'\01\8Cm\08P\22\18\DB\10\94\8406\22 \89\01\18\1B\11\98\04\01\8C\89\08\8A\8E\14\C66\E8C\00\8Cm\08\84`lC\B0\12\C2\98\88\A0\E8Hal\83?\04\C0\D8\86@\08\C66\04/!\8C\89\08\8A\8E\14\C66\88D\00\8Cm\08\84`lC0\13\C2\98\88\A0\E8Hal\83I\04\C0\D8\86@\08\C66\047!\8C\89\08\8A\8E\14\C66\A8D\00\8Cm\08\84`lC\B0\13\C2\98\88\A0\E8Hal\83K\04\C0\D8\86@\08\C66\04?!\8C\89\08\8A\8E\14\C66\C8D\00\8Cm\08\84`lC0\16\C2\98\88\A0\E8Hal\83M\04\C0\D8\86@\08\C66\04g!\8C\89\08\8A\8E\14\C66\E8D\00\8Cm\08\84`lC\B0\16\C2\98\88\A0\E8Hal\83O\04\C0\D8\86@\08\C66\04o!\8C\89\08\8A\8E\14\C66\88E\00\8Cm\08\84`lC0\17\C2\98\88\A0\E8Hal\83Y\04\C0\D8\86@\08\C66\04w!\8C\89\08\8A\8E\14\C66\A8E\00\8Cm\08\84`lC\B0\17\C2\98\88\A0\E8Hal\83[\04\C0\D8\86@\08\C66\04\7F!\8C\89\08\8A\8E\14\C66\C8E\00\8Cm\08\84`lC0\1A\C2\98\88\A0\E8Hal\83]\04\C0\D8\86@\08\C66\04\A7!\8C\89(\8A\8E\14\C66\E8E\00\8Cm\08\84`lC\B0\1A\C2\D0\84 (Ak\8C!\06\04\00\82`\A0\94\87\0A\8A\A0 7\0C\09\BAA(\D0\0DC\C2n\10\0Av\C3\90\C0\1B44\C1\09J\B0\1Adh\C2\14\94\805\C8\D0\04,(Ak\90\A1\09]P\02\D7 C\13\C4 (\C1k\90\A1\09g\10\94\006\C8\D0\046\08J\10\1BdhB\1C\04%\90\0D24\C1\0E\82\12\CC\06\19\9A\B0\07A\09h\83\0CM\00\85\A0\04\B5A\86&\94BP\02\DB C\13T!(\C1m\90\A1\09\AF\10\94\007\C8\D0\04Z\08J\90\1BdhB.\04%\D0\0D2\C4\80@@\10\0C\14\FEPA\11\84\B9\87\A0\E0=`\88\81\01\80 \18,\FF\11\BC\07\BA\CACP\81\1E\84\B6\F3\10t\A8\87\B9`@E1Be\E0\0020\D0'\98A\80\94\F60\B4\B8\07!\C1=\04\05\02 \83\00\190(b\0A\90\01\7F\A0h\08\F4\0DD\80\1E\04P\00\22\82\9A\05\90\10\C0\D0\04{\08\E2\83\10\08$\08\C4\15\AE\18P\11\A8\0F!\0C\CE\88\0FB}8%\10\08\E2\F4\03P\00\22\86\84\10!$\84\88\A0@\00\94\11 \83\0FE_\012x\11\14\0D\81\BE\03\09\90\18 \80\82\19\11\04\06\0B !\80\A1\09.\11\C4\07!\10H\10\88K\\2\A0\22\80!D8\9C\12\1F\04\14qJ \10\F4\06,\02(\98\11C\02\8D\10\12hDP \00b\03\02d \07(\92\83\02d &(\1A\02}\0B\13\A0:@\00\05f\22h\0E\16@B\00C\13\CC\22\88\0FB \90 \10\D7\B8f@E`G\8C\B08'>\08;\E2\94@ H\14|\04P`&\86\843!$\9C\89\A0@\00\F4\07\04\C8\A0\14PT\0A\05\C8\A0NP4\04\FA\1E(@\A8\80\00\0A\F2D\90),\80\84\00\86&\F8E\10\1F\84@ A .r\D1\80\8A\80\97 \E1qR|\10\DC\C4)\81@P-\D8\09![\B8\13CB\9E\08\0A\04@\B1@\80\0Cn\01E\B5P\80\0CJ\05EC\A0o\A2\02\84\0B\08\A0[P\00\05\A9\22h\08`hBm\04\F1A\08\04\12\04\E2*W\0D\A8\08@\8A\12&g\C5\07\E1O\9C\12\08\04\9DC\A9\00\0AR\85\90\A0*\86\04V\11\14\08\80\C8\81\00\19\A8\03\8A\D0\A1\00\19\E0\0A\8A\86@\DF\85\05h\1D\10@\EA\A0\00\0AxE\D0\10\C0\D0\84\F6\08\E2\83\10\08$\08\C4e.\1BP\11\98\15&\\N\8B\0F\82\AC8%\10\08\D2\87[\01\14\F0\0A!\A1W\0C\09\BF\22(\10\00\DD\03\012\E8\07\14\EDC\012X\17\14\0D\81\BE\8D\0B\90? \80\FAA\01\14\BC\8B\A0!\80\A1\09%\12\C4\07!\10H\10\88\EB\\7\A0\22`-N\D8\9C\17\1F\84rqJ \10\D4\12\E9\02(x\17B\02\BC\18\12\E4EP \00R\09\02d\00\13(r\89\02d\E0/(\1A\02}\1F\18\04(&\10@0\A1\00\0ADF\D0\10\C0\D0\84\1E\09\E2\83\10\08$\08\C4\85\81\0B\83\01\15\81|\81\81\F091\88\0F\02\BE8%\10\C8\10\83\02\00A0`v\86f\DC\18\0C\A8(b\83\0CXL\0Cd@2\E8#\832\08\90@2\82\02\9F\80\F8 \F8K@\82@\90\812\82\02\B1\00\14\AC\0C\C4\07ad\02\12\04\82\96\96\11\14\9C\05\A0\A0e >\08(\13\90 \10\04\C9\8C\A0\80-\00\051\03\F1Ah\99\80\04\81\A0\EAf\04\05o\01\F1A\80\99\80\04\81\A0lg\04\05s\01(\F0\19\88\0FB\CD\04$\08\04y`#(\C0\0B@\01\D8@|\10t& A h\0C\CAFP\D0\17\80\02\B2\81\F8 \FCL@\82@\86&\9CG@\82@\86\18\1C\00\08\82AC:e \05C\13\D4#(\81@\86&\BCG@\82@\86\18\1C\00\08\82A\83:i\10\05C\13\E4#(\81@\86&\DCG@\82@\86\18\1C\00\08\82A\C3:m\00\05C\13\F4#(\81@\86&\FCG@\82@\86\18\1C\00\08\82A\03;q\F0\04C\13D$(\81@\86&\9CH@\82@\86\18\1C\00\08\82AC;p \06\C1\D0\04\15\09J \90\A1\09/\12\90 \90!\06\07\00\82`\D0\E0\0E\1D\84A04AF\82\12\08dh\C2\8D\04$\08d\88\C1\01\80 \184\BC\83\07`\10\0CM\D0\91\A0\04\02\19\9A\F0#\01\09\02\19bp\00 \08\06\0D\F8\F0\C1\17\0CM\10\93\A0\04\02\19\9Ap&\01\09\02\19bp\00 \08\06\0D\F9\EC\81\1C\04C\13\D4$(\81@\86&\BCI@\82@\86\18\1C\00\08\82A\83>\7F\10\07\C1\D0\049\09J \90\A1\09w\12\90 \90!\06\07\00\82`\D0\B0\CF(\C0A04AO\82\12\08dh\C2\9F\04$\08d\88\C1\01\80 \184\F0s\0Ao\10\0CM\10\95\A0\04\02\19\9Ap*\01\09\02\19bp\00 \08\06\0D\FD\98\82(\04C\13T%(\81@\86&\BCJ@\82@\86\18\1C\00\08\82A\83?\AA\10\0A\C1\D0\04Y\09J \90\A1\09\B7\12\90 \90!\06\07\00\82`\D0\F0\8F+\80B04AW\82\12\08dh\C2\AF\04$\08d\88\C1\01\80 \184 $\0B\7F\10\0CM\10\97\A0\04\02A\E8\D0>\E0\C6`\88A\01\80 \180$\D4?(D\D8\07\\\80L\A4D\00\95\08\89\80\14\EE\07\95\82\FD\A0H\08\F4\9D\01\1A\04\A8\C0\1FAA\01C\13\E0$ A C\13t&\88\08B@\8C=8\82a\01\8A\80ph\80d$F\00\C5\08\8C\00\0A\F6\07\E4@B\A8\14F\08EB\A0/\0D\D4 @F\09\09\0A\0A\18\9A\10*\01\09\02\19\9A\C06AD\10\02b\EC\C1\11\0C\0BP\04\84S\03\F4#>\02\C8Gz\04PPB \87\18B\A5\00C(\12\02}k\C0\06\012dHPP\C0\D0\04Y\09H\10\C8\D0\04\BF\09\22\82\10\10c\0F\8E`X\80\22 \1C\1B 6Y\13@k\A2&\80\82\18\029\F8\10*\85\1EB\91\10\E8k\037\08\90\F1C\82\82\02\86&\8CK@\82@\86&\C0N\10\11\84\80\18{p\04\C3\02\14\01\E1\DC\00\E5\09\9E\00\0A\C2\08P\9E\E0\09Ha\8DP)\A8\11\8A\84@\DF\1B\C0A\80\0A6\12\14\1404\81^\02\12\0424A|\82\88 \04\C4\D8\83#\18\16\A0\08\08\07\07\C8TJ\05P\E0F\80L\A5T\00\05p\04r\C8#T\0Ax\84\22!\D0\17\07r\10 C\8F\04\05\05\0CM0\99\80\04\81\0CM\A8\9F \22\08\011\F6\E0\08\86\05(\02\C2\C9\01\A2\95Y\01\14\F0\11 Z\99\15@\C1\1E\81\1CN\09\95\82)\A1H\08\F4\CD\01\1D\04\C8@%AA\01C\13p& A C\13P(\88\08B@\8C=8\82a\01\8A\80pt\80\C4%\\\00\05\AA\04H\\\C2\05P\80J \87ZB\A5@K(\12\02}u`\07\012lIPP\C0\D0\04\B5\09H\10\C8\D0\84\1D\0A\22\82\10\10c\0F\8E`X\80\22 \9C\1D xy\17@A-\01\82\97w\01)\88\13*\85pB\91\10\E8\BB\03<\08P1N\82\82\02\86&\ECM@\82@\86&\B4Q\10\11\84\80\18{p\04\C3\02\14\01\E1\F0\00\F5\0B\BF\00\0A\C4\09P\BF\F0\0B\A0\E0\9C@\0E\F0\84J\E1\9DP$\04\FA\F2@\0F\02d\C4\93\A0\A0\80\A1\09\AD\13\90 \90\A1\09\A0\14D\04! \C6\1E\1C\C1\B0\00E@8=@+\A32\80\02x\02\B42*\03(\90'\90\83?\A1R\E8'\14\09\81\BE=\E0\83\00\19\FF$((`h\C2\EF\04$\08dh\C2,\05\11A\08\88\B1\07G0,@\11\10\8E\0FP\CE\E0\0C\A0\C0\9F\00\E5\0C\CE\00\0A\FE\09\E4\C0R\A8\14V\0AEB\A0\AF\0F\FC @FK\09\0A\0A\18\9A\10?\01\09\02\19\9A`NAD\10\02b\EC\C1\11\0C\0BP\04\84\F3\03t6f\03(X)@gc6 \85\9CB\A5\80S(\12\02}\7F\00\0A\01*tJPP\C0\D0\04\11\0AH\10\C8\D0\04|\0A\22\82\10\10c\0F\8E`X\80\22 \1C( \BA\99\1B@\01N\01\A2\9B\B9\01\14\F8\14\C8\E1\ACP)\98\15\8A\84@_(\88B\80\0C\B4\12\14\1404\81\86\02\12\0424a\A5\82\88 \04\C4\D8\83#\18\16\A0\08\08'\0AHtB\07P`V\80D't\00\05i\05r\A8+T\0At\85\22!\D07\0A\A4\10 \C3\AE\04\05\05\0CM0\A3\80\04\81\0CM\F0\A9 \22\08\011\F6\E0\08\86\05(\02\C2\91\02\82\9D\D7\01\14\D0\15 \D8y\1D@\81]\81\1CF\0B\95\82h\A1H\08\F4\95\82)\04\C8 -AA\01C\13\F0( A C\13\E2*\88\08B@\8C=8\82a\01\8A\80p\A6\C0\00a(\00\00\BC\00\00\00#\08\9C\B0@\00\00\00\09\00\00\00TF\00J\A0\00\01\01\01\01\01\01\03\0A\A8\06\8A\A0 \CA\A0\10J\81N\0DP\1C\0D 9\1A\00\00\00\00c\1B\04\07\18\DB\10<\C1\D8\86\E0\11\C6F\04\CE\00\8C\8D\08 \02\18\DBpP\C0\D8\86\A0\0A\C66\04\9406\22\98\06`lDP\11\C0\D8\06&\0C\80\B1\0D\81\18\04c\1B\82L\18\1B\11`\0306\22\D0\08`lCd\06\C0\D8\86\E0\0C\82\B1\0D\81'\8C\8D\08\BA\01\18\1B\11|\040\B6\C1Z\03`lC\C0\06\C1\D8\86`\0C\84\B1\11\81\18\0C\C0\D8\88\80\0C\08`l\C3\06\07\C0\D8\86 \0E\82\B1\0D\01\1A\08c#\823\18\80\B1\11A\1A\10\C0\D8\060\A8\03`lC`\07\C1\D8\86\A0\0D\84\B1\11\01\1B\0C\C0\D8\88\C0\0D\08`lC\19\E8\010\B6!\D8\83`lC \07\C2\D8\88 \0E\06`lD0\07\040\B6A\0D\FE\00\18\DB\10\80B0\B6!\B8\03alD`\07\0306\22\C0\03\02\18\DB\F0\06\A4\00\8Cm\08J!\18\DB\10\F0\8106\22\D8\83\01\18\1B\11\F4\01\01\8Cm\A0\83T\00\C66\04\AA\10\8Cm\08BA\18\1B\11\80\C2\00\8C\8D\08D\81\00\C6D\14\C5F\0Ac\1B\F2 \00\C66\04B0\B6!8\05ahB\10\94 \15\C6\10\03\02\00A0P~A\05EPP\0A2\C4\80@@\10\0C\94pPA\11\14\AC\02!\22\80!\06\06\00\82`\B0\84\03.\C0\02\12pA\86\18\10\08\08\82\81r\0E*(\82\82X0D\F0\02\0C10\00\10\04\83E\1D\02\C3\05\03*\8Au`\18@\06\02\FA\84&@B\012P\D070\C1\D0\04*(\C10\908\C8\02?b\09\86&X\01\09\CA\18\9A\C0\05\11E\08~a\EC\C1\11\A8\83\02\14\01!\83u G7\FCB\11\0CM0\83 \A2\08\018\8C=8\82A\01\8A\80\90\011\CA#\1EF$\04\FA\0A%p\C6\D0\848\08\22\8A\10\AC\C3\D8\83#`\07\00(\02B\06\ED\00>\E3\08\86&\E8A\10Q\84\C0\1D\C6\1E\1CA>(@\11\102\D0\07rt\83;P\C1\D0\04R\08\22\8A\10\BC\C3\D8\83#\18\14\A0\08\08\19\10\A3<@bDB\A0\0FI\82\A1\09\AF\10D\14!\98\87\B1\07G\B0\0F\00P\04\C4\D0\84[\08\22\8A\10\D4\C3\D8\83#\18\09\00(\02bh\C2/\04\11E\08\EEa\EC\C1\11\94\04\00\14\01\E1\92!\06\04\00\82`\E0\C8\C4\D0\84s\08\22\8A\10\8C\C4\D8\83#\00\09\00(\02\C2)C\0C\08\00\04\C1\C0\A1\09\B7 \94h\09AA\1B\C0\D0\84x\08\E2\83\10\08$\08dhB>\04\F1A\08\E4\A0\04\03q\0C\AA\83\94\00\170\00q \00\00\03\00\00\002\0E\10\22\84\02\C2\0480\BA\00\00\00\00\00e\0C\00\00a\00\00\00\12\03\94\F8\02\00\00\00\03\00\00\00\D7\00\00\00\06\00\00\00L\00\00\00\01\00\00\00X\00\00\00\00\00\00\00X\00\00\00\0C\00\00\00x\01\00\00\00\00\00\00\DD\00\00\00\13\00\00\00\F0\00\00\00\11\00\00\00\0F\00\00\00\00\00\00\00x\01\00\00\00\00\00\00\00\00\00\00\0C\00\00\00\00\00\00\00\1E\00\00\00\08\00\00\00\1E\00\00\00\08\00\00\00\FF\FF\FF\FF\00$\00\00&\00\00\00\08\00\00\00&\00\00\00\08\00\00\00\FF\FF\FF\FF\00$\00\00.\00\00\00\1F\00\00\00.\00\00\00\1F\00\00\00\FF\FF\FF\FF\08,\00\00M\00\00\00\1D\00\00\00M\00\00\00\1D\00\00\00\FF\FF\FF\FF\08,\00\00j\00\00\00\0D\00\00\00j\00\00\00\0D\00\00\00\FF\FF\FF\FF\08,\00\00w\00\00\00&\00\00\00w\00\00\00&\00\00\00\FF\FF\FF\FF\08,\00\00\9D\00\00\00\0C\00\00\00\9D\00\00\00\0C\00\00\00\FF\FF\FF\FF\08,\00\00\A9\00\00\00\0D\00\00\00\A9\00\00\00\0D\00\00\00\FF\FF\FF\FF\08,\00\00\B6\00\00\00\13\00\00\00\B6\00\00\00\13\00\00\00\FF\FF\FF\FF\08,\00\00\C9\00\00\00\0E\00\00\00\C9\00\00\00\0E\00\00\00\FF\FF\FF\FF\08,\00\00\00\00\00\00\0F\00\00\00\00\00\00\00\0F\00\00\00\FF\FF\FF\FF\00\00\00\00\0F\00\00\00\0F\00\00\00\0F\00\00\00\0F\00\00\00\FF\FF\FF\FF\00\00\00\00\00\00\00\00]\0C\00\00D\00\00\00\12\03\94!\02\00\00\00__wg_kernel_0_0__wg_kernel_0_1kernel_0kernel_1llvm.nvvm.read.ptx.sreg.ctaid.xllvm.nvvm.read.ptx.sreg.tid.xllvm.smin.i64llvm.nvvm.barrier.cta.sync.aligned.allllvm.fma.f64llvm.smax.i64llvm.nvvm.membar.glllvm.nvvm.exit22.1.8nvptx64-nvidia-cudaLLVMDialectModule\00\00\00\00\00\00\00\00", align 16

declare i32 @autodiffRtInvoke(ptr, ptr, ptr, ptr, ptr, ptr)

; Function Attrs: nounwind
define i32 @autodiff_f(ptr %0, ptr %1, ptr %2) #0 {
  %4 = call i32 @autodiffRtInvoke(ptr %0, ptr nonnull @entry.f.start, ptr nonnull @runtime.data.1, ptr nonnull @runtime.data.9, ptr %1, ptr %2) #4
  ret i32 %4
}

; Function Attrs: nounwind
define internal void @entry.f.start(ptr %0, ptr %1) #0 {
  %3 = alloca { i64 }, align 8
  %4 = alloca { ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr }, align 8
  %5 = alloca { ptr }, align 8
  %6 = alloca { ptr }, align 8
  %7 = alloca { i64 }, align 8
  %8 = alloca { i64 }, align 8
  %9 = alloca { i64 }, align 8
  %10 = alloca { i1 }, align 8
  %11 = alloca { i64 }, align 8
  %12 = alloca { i64 }, align 8
  %13 = alloca { i64 }, align 8
  %14 = alloca { ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr }, align 8
  %15 = alloca { ptr }, align 8
  %16 = alloca { ptr }, align 8
  %17 = alloca { i64 }, align 8
  %18 = alloca { ptr }, align 8
  %19 = alloca { i64 }, align 8
  %20 = alloca { i64 }, align 8
  %21 = alloca { i64 }, align 8
  %22 = alloca { i64 }, align 8
  %23 = alloca { i64 }, align 8
  %24 = alloca { i64 }, align 8
  %25 = alloca { i64, i64 }, align 8
  %26 = alloca { i64, i64, i64, i64, i64, i64 }, align 8
  %27 = alloca { i64, i64 }, align 8
  %28 = alloca { i64, i64 }, align 8
  %29 = getelementptr i8, ptr %0, i64 24
  %30 = load i64, ptr %29, align 4
  %31 = getelementptr i8, ptr %0, i64 32
  %32 = load i64, ptr %31, align 4
  %33 = load ptr, ptr %0, align 8
  %34 = getelementptr i8, ptr %0, i64 176
  %35 = load i64, ptr %34, align 4
  %36 = getelementptr i8, ptr %0, i64 184
  %37 = load i64, ptr %36, align 4
  %38 = getelementptr i8, ptr %0, i64 152
  %39 = load ptr, ptr %38, align 8
  %40 = getelementptr i8, ptr %0, i64 304
  %41 = load ptr, ptr %40, align 8
  %savedstack = call ptr @llvm.stacksave.p0()
  call void @llvm.lifetime.start.p0(ptr nonnull %3)
  call void @llvm.lifetime.start.p0(ptr nonnull %4)
  call void @llvm.lifetime.start.p0(ptr nonnull %5)
  call void @llvm.lifetime.start.p0(ptr nonnull %6)
  call void @llvm.lifetime.start.p0(ptr nonnull %7)
  call void @llvm.lifetime.start.p0(ptr nonnull %8)
  call void @llvm.lifetime.start.p0(ptr nonnull %9)
  call void @llvm.lifetime.start.p0(ptr nonnull %10)
  call void @llvm.lifetime.start.p0(ptr nonnull %11)
  call void @llvm.lifetime.start.p0(ptr nonnull %12)
  call void @llvm.lifetime.start.p0(ptr nonnull %13)
  call void @llvm.lifetime.start.p0(ptr nonnull %14)
  call void @llvm.lifetime.start.p0(ptr nonnull %15)
  call void @llvm.lifetime.start.p0(ptr nonnull %16)
  call void @llvm.lifetime.start.p0(ptr nonnull %17)
  call void @llvm.lifetime.start.p0(ptr nonnull %18)
  call void @llvm.lifetime.start.p0(ptr nonnull %19)
  call void @llvm.lifetime.start.p0(ptr nonnull %20)
  call void @llvm.lifetime.start.p0(ptr nonnull %21)
  call void @llvm.lifetime.start.p0(ptr nonnull %22)
  call void @llvm.lifetime.start.p0(ptr nonnull %23)
  call void @llvm.lifetime.start.p0(ptr nonnull %24)
  call void @llvm.lifetime.start.p0(ptr nonnull %25)
  call void @llvm.lifetime.start.p0(ptr nonnull %26)
  call void @llvm.lifetime.start.p0(ptr nonnull %27)
  call void @llvm.lifetime.start.p0(ptr nonnull %28)
  store i64 %30, ptr %28, align 4
  %42 = getelementptr inbounds nuw i8, ptr %28, i64 8
  store i64 %32, ptr %42, align 4
  %43 = call ptr @autodiffRtDeviceAllocate(ptr nonnull @runtime.data.1, i64 8, ptr nonnull %28, i64 2) #4
  %44 = call i8 @autodiffRtFailed() #4
  %45 = trunc i8 %44 to i1
  br i1 %45, label %182, label %46, !prof !1

46:                                               ; preds = %2
  %47 = load ptr, ptr %43, align 8
  %48 = mul i64 %30, %32
  %49 = shl i64 %48, 3
  call void @autodiffRtLocate(ptr nonnull @runtime.data.1) #4
  call void @autodiffRtDeviceWrite(ptr %33, ptr %47, i64 %49) #4
  %50 = call i8 @autodiffRtFailed() #4
  %51 = trunc i8 %50 to i1
  br i1 %51, label %182, label %52, !prof !1

52:                                               ; preds = %46
  store i64 %35, ptr %27, align 4
  %53 = getelementptr inbounds nuw i8, ptr %27, i64 8
  store i64 %37, ptr %53, align 4
  %54 = call ptr @autodiffRtDeviceAllocate(ptr nonnull @runtime.data.1, i64 8, ptr nonnull %27, i64 2) #4
  %55 = call i8 @autodiffRtFailed() #4
  %56 = trunc i8 %55 to i1
  br i1 %56, label %182, label %57, !prof !1

57:                                               ; preds = %52
  %58 = load ptr, ptr %54, align 8
  %59 = mul i64 %35, %37
  %60 = shl i64 %59, 3
  call void @autodiffRtLocate(ptr nonnull @runtime.data.1) #4
  call void @autodiffRtDeviceWrite(ptr %39, ptr %58, i64 %60) #4
  %61 = call i8 @autodiffRtFailed() #4
  %62 = trunc i8 %61 to i1
  br i1 %62, label %182, label %63, !prof !1

63:                                               ; preds = %57
  %64 = call ptr @autodiffRtDeviceAllocate(ptr nonnull @runtime.data.1, i64 8, ptr null, i64 0) #4
  %65 = call i8 @autodiffRtFailed() #4
  %66 = trunc i8 %65 to i1
  br i1 %66, label %182, label %67, !prof !1

67:                                               ; preds = %63
  %68 = load ptr, ptr %64, align 8
  call void @autodiffRtLocate(ptr nonnull @runtime.data.1) #4
  call void @autodiffRtDeviceWrite(ptr %41, ptr %68, i64 8) #4
  %69 = call i8 @autodiffRtFailed() #4
  %70 = trunc i8 %69 to i1
  br i1 %70, label %182, label %71, !prof !1

71:                                               ; preds = %67
  call void @autodiffRtLocate(ptr nonnull @runtime.data.1) #4
  call void @autodiffRtDeviceBegin() #4
  %72 = call i8 @autodiffRtFailed() #4
  %73 = trunc i8 %72 to i1
  br i1 %73, label %182, label %74, !prof !1

74:                                               ; preds = %71
  %75 = alloca i64, align 8
  %76 = icmp eq i64 %32, %35
  br i1 %76, label %83, label %77, !prof !2

77:                                               ; preds = %74
  store i64 %30, ptr %26, align 4
  %78 = getelementptr inbounds nuw i8, ptr %26, i64 8
  store i64 %32, ptr %78, align 4
  %79 = getelementptr inbounds nuw i8, ptr %26, i64 16
  store i64 %35, ptr %79, align 4
  %80 = getelementptr inbounds nuw i8, ptr %26, i64 24
  store i64 %37, ptr %80, align 4
  %81 = getelementptr inbounds nuw i8, ptr %26, i64 32
  store i64 %32, ptr %81, align 4
  %82 = getelementptr inbounds nuw i8, ptr %26, i64 40
  store i64 %35, ptr %82, align 4
  call void @autodiffRtFail(ptr nonnull @runtime.data.2, ptr nonnull @runtime.data.3, ptr nonnull %26, i64 6) #4
  br label %182

83:                                               ; preds = %74
  store i64 %30, ptr %25, align 4
  %84 = getelementptr inbounds nuw i8, ptr %25, i64 8
  store i64 %37, ptr %84, align 4
  %85 = call ptr @autodiffRtDeviceAllocate(ptr nonnull @runtime.data.2, i64 8, ptr nonnull %25, i64 2) #4
  %86 = call i8 @autodiffRtFailed() #4
  %87 = trunc i8 %86 to i1
  br i1 %87, label %182, label %88, !prof !1

88:                                               ; preds = %83
  %89 = load ptr, ptr %85, align 8
  %90 = mul i64 %30, %37
  %91 = shl i64 %90, 3
  call void @autodiffRtLocate(ptr nonnull @runtime.data.2) #4
  call void @autodiffRtDeviceClear(ptr %89, i64 %91) #4
  %92 = call i8 @autodiffRtFailed() #4
  %93 = trunc i8 %92 to i1
  br i1 %93, label %182, label %94, !prof !1

94:                                               ; preds = %88
  %95 = add i64 %30, 63
  %96 = sdiv i64 %95, 64
  %97 = add i64 %37, 63
  %98 = sdiv i64 %97, 64
  %99 = mul i64 %96, %98
  %100 = call i64 @llvm.smax.i64(i64 %99, i64 1)
  %101 = udiv i64 256, %100
  %102 = sdiv i64 %32, 256
  %103 = call i64 @llvm.smin.i64(i64 %101, i64 %102)
  %104 = call i64 @llvm.smax.i64(i64 %103, i64 1)
  %105 = shl i64 %104, 4
  %.not = icmp eq i64 %105, 0
  br i1 %.not, label %106, label %107, !prof !1

106:                                              ; preds = %94
  call void @autodiffRtFail(ptr nonnull @runtime.data.2, ptr nonnull @runtime.data.4, ptr null, i64 0) #4
  br label %182

107:                                              ; preds = %94
  %108 = add i64 %105, -1
  %109 = add i64 %32, %108
  %110 = sdiv i64 %109, %105
  %111 = shl i64 %110, 4
  %112 = mul i64 %99, %104
  %.inv = icmp sgt i64 %32, 0
  %113 = select i1 %.inv, i64 %112, i64 0
  store i64 %104, ptr %24, align 4
  store i64 %98, ptr %23, align 4
  store i64 %96, ptr %22, align 4
  store i64 %111, ptr %21, align 4
  store i64 %32, ptr %20, align 4
  store i64 %30, ptr %19, align 4
  store ptr %47, ptr %18, align 8
  store i64 %37, ptr %17, align 4
  store ptr %58, ptr %16, align 8
  store ptr %89, ptr %15, align 8
  store ptr null, ptr %14, align 8
  %114 = getelementptr inbounds nuw i8, ptr %14, i64 8
  store ptr null, ptr %114, align 8
  %115 = getelementptr inbounds nuw i8, ptr %14, i64 16
  store ptr %24, ptr %115, align 8
  %116 = getelementptr inbounds nuw i8, ptr %14, i64 24
  store ptr %23, ptr %116, align 8
  %117 = getelementptr inbounds nuw i8, ptr %14, i64 32
  store ptr %22, ptr %117, align 8
  %118 = getelementptr inbounds nuw i8, ptr %14, i64 40
  store ptr %21, ptr %118, align 8
  %119 = getelementptr inbounds nuw i8, ptr %14, i64 48
  store ptr %20, ptr %119, align 8
  %120 = getelementptr inbounds nuw i8, ptr %14, i64 56
  store ptr %19, ptr %120, align 8
  %121 = getelementptr inbounds nuw i8, ptr %14, i64 64
  store ptr %18, ptr %121, align 8
  %122 = getelementptr inbounds nuw i8, ptr %14, i64 72
  store ptr %17, ptr %122, align 8
  %123 = getelementptr inbounds nuw i8, ptr %14, i64 80
  store ptr %16, ptr %123, align 8
  %124 = getelementptr inbounds nuw i8, ptr %14, i64 88
  store ptr %15, ptr %124, align 8
  call void @autodiffRtDeviceLaunch(ptr nonnull @runtime.data.2, ptr nonnull @kernels.image, ptr nonnull @runtime.data.5, ptr null, i64 %113, i64 256, ptr nonnull %14) #4
  %125 = call i8 @autodiffRtFailed() #4
  %126 = trunc i8 %125 to i1
  br i1 %126, label %182, label %127, !prof !1

127:                                              ; preds = %107
  call void @autodiffRtRelease(ptr nonnull %43) #4
  call void @autodiffRtRelease(ptr nonnull %54) #4
  call void @autodiffRtLocate(ptr nonnull @runtime.data.6) #4
  call void @autodiffRtDeviceRead(ptr %68, ptr nonnull %75, i64 8) #4
  %128 = call i8 @autodiffRtFailed() #4
  %129 = trunc i8 %128 to i1
  br i1 %129, label %182, label %130, !prof !1

130:                                              ; preds = %127
  %131 = load i64, ptr %75, align 4
  call void @autodiffRtRelease(ptr nonnull %64) #4
  %132 = icmp slt i64 %131, 0
  %133 = select i1 %132, i64 %30, i64 0
  %134 = add i64 %131, %133
  %135 = icmp ult i64 %134, %30
  store i64 %37, ptr %13, align 4
  %136 = call ptr @autodiffRtDeviceAllocate(ptr nonnull @runtime.data.6, i64 8, ptr nonnull %13, i64 1) #4
  %137 = call i8 @autodiffRtFailed() #4
  %138 = trunc i8 %137 to i1
  br i1 %138, label %182, label %139, !prof !1

139:                                              ; preds = %130
  %140 = load ptr, ptr %136, align 8
  %141 = call i64 @llvm.smax.i64(i64 %37, i64 0)
  %142 = add nuw i64 %141, 16383
  %143 = sdiv i64 %142, 16384
  %144 = add nsw i64 %143, 31
  %145 = sdiv i64 %144, 32
  %146 = call i64 @llvm.smax.i64(i64 %145, i64 1)
  %147 = shl i64 %146, 5
  %148 = call i64 @llvm.smax.i64(i64 %147, i64 0)
  %149 = shl i64 %148, 3
  %.not16 = icmp eq i64 %149, 0
  br i1 %.not16, label %150, label %151, !prof !1

150:                                              ; preds = %139
  call void @autodiffRtFail(ptr nonnull @runtime.data.6, ptr nonnull @runtime.data.4, ptr null, i64 0) #4
  br label %182

151:                                              ; preds = %139
  %152 = add i64 %149, -1
  %153 = add i64 %141, %152
  %154 = sdiv i64 %153, %149
  store i64 %37, ptr %12, align 4
  store i64 %148, ptr %11, align 4
  store i1 %135, ptr %10, align 1
  store i64 %131, ptr %9, align 4
  store i64 %30, ptr %8, align 4
  store i64 %134, ptr %7, align 4
  store ptr %89, ptr %6, align 8
  store ptr %140, ptr %5, align 8
  store ptr null, ptr %4, align 8
  %155 = getelementptr inbounds nuw i8, ptr %4, i64 8
  store ptr null, ptr %155, align 8
  %156 = getelementptr inbounds nuw i8, ptr %4, i64 16
  store ptr %12, ptr %156, align 8
  %157 = getelementptr inbounds nuw i8, ptr %4, i64 24
  store ptr %11, ptr %157, align 8
  %158 = getelementptr inbounds nuw i8, ptr %4, i64 32
  store ptr %10, ptr %158, align 8
  %159 = getelementptr inbounds nuw i8, ptr %4, i64 40
  store ptr %9, ptr %159, align 8
  %160 = getelementptr inbounds nuw i8, ptr %4, i64 48
  store ptr %8, ptr %160, align 8
  %161 = getelementptr inbounds nuw i8, ptr %4, i64 56
  store ptr %7, ptr %161, align 8
  %162 = getelementptr inbounds nuw i8, ptr %4, i64 64
  store ptr %6, ptr %162, align 8
  %163 = getelementptr inbounds nuw i8, ptr %4, i64 72
  store ptr %5, ptr %163, align 8
  call void @autodiffRtDeviceLaunch(ptr nonnull @runtime.data.6, ptr nonnull @kernels.image, ptr nonnull @runtime.data.7, ptr nonnull @runtime.data.8, i64 %154, i64 256, ptr nonnull %4) #4
  %164 = call i8 @autodiffRtFailed() #4
  %165 = trunc i8 %164 to i1
  br i1 %165, label %182, label %166, !prof !1

166:                                              ; preds = %151
  call void @autodiffRtRelease(ptr nonnull %85) #4
  call void @autodiffRtLocate(ptr nonnull @runtime.data.1) #4
  call void @autodiffRtDeviceEnd() #4
  %167 = call i8 @autodiffRtFailed() #4
  %168 = trunc i8 %167 to i1
  br i1 %168, label %182, label %169, !prof !1

169:                                              ; preds = %166
  store i64 %37, ptr %3, align 4
  %170 = call ptr @autodiffRtAllocate(ptr nonnull @runtime.data.1, i64 8, ptr nonnull %3, i64 1) #4
  %171 = icmp eq ptr %170, null
  br i1 %171, label %182, label %172, !prof !1

172:                                              ; preds = %169
  %173 = shl i64 %37, 3
  call void @autodiffRtLocate(ptr nonnull @runtime.data.1) #4
  call void @autodiffRtDeviceRead(ptr %140, ptr nonnull %170, i64 %173) #4
  %174 = call i8 @autodiffRtFailed() #4
  %175 = trunc i8 %174 to i1
  br i1 %175, label %182, label %176, !prof !1

176:                                              ; preds = %172
  %177 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } poison, ptr %170, 0
  %178 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %177, ptr %170, 1
  %179 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %178, i64 0, 2
  %180 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %179, i64 %37, 3, 0
  %181 = insertvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %180, i64 1, 4, 0
  call void @autodiffRtRelease(ptr nonnull %136) #4
  call void @llvm.lifetime.end.p0(ptr nonnull %3)
  call void @llvm.lifetime.end.p0(ptr nonnull %4)
  call void @llvm.lifetime.end.p0(ptr nonnull %5)
  call void @llvm.lifetime.end.p0(ptr nonnull %6)
  call void @llvm.lifetime.end.p0(ptr nonnull %7)
  call void @llvm.lifetime.end.p0(ptr nonnull %8)
  call void @llvm.lifetime.end.p0(ptr nonnull %9)
  call void @llvm.lifetime.end.p0(ptr nonnull %10)
  call void @llvm.lifetime.end.p0(ptr nonnull %11)
  call void @llvm.lifetime.end.p0(ptr nonnull %12)
  call void @llvm.lifetime.end.p0(ptr nonnull %13)
  call void @llvm.lifetime.end.p0(ptr nonnull %14)
  call void @llvm.lifetime.end.p0(ptr nonnull %15)
  call void @llvm.lifetime.end.p0(ptr nonnull %16)
  call void @llvm.lifetime.end.p0(ptr nonnull %17)
  call void @llvm.lifetime.end.p0(ptr nonnull %18)
  call void @llvm.lifetime.end.p0(ptr nonnull %19)
  call void @llvm.lifetime.end.p0(ptr nonnull %20)
  call void @llvm.lifetime.end.p0(ptr nonnull %21)
  call void @llvm.lifetime.end.p0(ptr nonnull %22)
  call void @llvm.lifetime.end.p0(ptr nonnull %23)
  call void @llvm.lifetime.end.p0(ptr nonnull %24)
  call void @llvm.lifetime.end.p0(ptr nonnull %25)
  call void @llvm.lifetime.end.p0(ptr nonnull %26)
  call void @llvm.lifetime.end.p0(ptr nonnull %27)
  call void @llvm.lifetime.end.p0(ptr nonnull %28)
  call void @llvm.stackrestore.p0(ptr %savedstack)
  br label %entry.f.exit

182:                                              ; preds = %172, %169, %166, %151, %150, %130, %127, %107, %106, %88, %83, %77, %71, %67, %63, %57, %52, %46, %2
  call void @llvm.lifetime.end.p0(ptr nonnull %3)
  call void @llvm.lifetime.end.p0(ptr nonnull %4)
  call void @llvm.lifetime.end.p0(ptr nonnull %5)
  call void @llvm.lifetime.end.p0(ptr nonnull %6)
  call void @llvm.lifetime.end.p0(ptr nonnull %7)
  call void @llvm.lifetime.end.p0(ptr nonnull %8)
  call void @llvm.lifetime.end.p0(ptr nonnull %9)
  call void @llvm.lifetime.end.p0(ptr nonnull %10)
  call void @llvm.lifetime.end.p0(ptr nonnull %11)
  call void @llvm.lifetime.end.p0(ptr nonnull %12)
  call void @llvm.lifetime.end.p0(ptr nonnull %13)
  call void @llvm.lifetime.end.p0(ptr nonnull %14)
  call void @llvm.lifetime.end.p0(ptr nonnull %15)
  call void @llvm.lifetime.end.p0(ptr nonnull %16)
  call void @llvm.lifetime.end.p0(ptr nonnull %17)
  call void @llvm.lifetime.end.p0(ptr nonnull %18)
  call void @llvm.lifetime.end.p0(ptr nonnull %19)
  call void @llvm.lifetime.end.p0(ptr nonnull %20)
  call void @llvm.lifetime.end.p0(ptr nonnull %21)
  call void @llvm.lifetime.end.p0(ptr nonnull %22)
  call void @llvm.lifetime.end.p0(ptr nonnull %23)
  call void @llvm.lifetime.end.p0(ptr nonnull %24)
  call void @llvm.lifetime.end.p0(ptr nonnull %25)
  call void @llvm.lifetime.end.p0(ptr nonnull %26)
  call void @llvm.lifetime.end.p0(ptr nonnull %27)
  call void @llvm.lifetime.end.p0(ptr nonnull %28)
  call void @llvm.stackrestore.p0(ptr %savedstack)
  br label %entry.f.exit

entry.f.exit:                                     ; preds = %182, %176
  %183 = phi { ptr, ptr, i64, [1 x i64], [1 x i64] } [ %181, %176 ], [ poison, %182 ]
  %184 = extractvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %183, 1
  store ptr %184, ptr %1, align 8
  %185 = extractvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %183, 0
  %186 = getelementptr i8, ptr %1, i64 8
  store ptr %185, ptr %186, align 8
  %187 = extractvalue { ptr, ptr, i64, [1 x i64], [1 x i64] } %183, 3, 0
  %188 = getelementptr i8, ptr %1, i64 24
  store i64 %187, ptr %188, align 4
  ret void
}

declare i8 @autodiffRtFailed()

declare ptr @autodiffRtAllocate(ptr, i64, ptr, i64)

declare void @autodiffRtDeviceEnd()

declare void @autodiffRtDeviceRead(ptr, ptr, i64)

declare void @autodiffRtRelease(ptr)

declare void @autodiffRtDeviceLaunch(ptr, ptr, ptr, ptr, i64, i64, ptr)

declare void @autodiffRtDeviceClear(ptr, i64)

declare void @autodiffRtFail(ptr, ptr, ptr, i64)

declare void @autodiffRtDeviceBegin()

declare void @autodiffRtDeviceWrite(ptr, ptr, i64)

declare void @autodiffRtLocate(ptr)

declare ptr @autodiffRtDeviceAllocate(ptr, i64, ptr, i64)

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.smax.i64(i64, i64) #1

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.smin.i64(i64, i64) #1

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #2

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #2

; Function Attrs: nocallback nofree nosync nounwind willreturn
declare ptr @llvm.stacksave.p0() #3

; Function Attrs: nocallback nofree nosync nounwind willreturn
declare void @llvm.stackrestore.p0(ptr) #3

attributes #0 = { nounwind "prefer-vector-width"="512" "probe-stack"="inline-asm" }
attributes #1 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { nocallback nofree nosync nounwind willreturn }
attributes #4 = { nounwind }

!llvm.module.flags = !{!0}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{!"branch_weights", i32 1, i32 2000}
!2 = !{!"branch_weights", i32 2000, i32 1}
